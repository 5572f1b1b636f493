"""Installs an agent's CLI in a folder of its own, on a runner that has none."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from ralph_bot.agents.adapter import Adapter
from ralph_bot.errors import BadInput
from ralph_bot.execution.executor import Executor
from ralph_bot.execution.process import ProcessSpec
from ralph_bot.sanitize.excerpt import Excerpt

TIMEOUT = 600
# Install scripts are third-party code. They get the variables that npm needs, and none of the job's secrets.
_FOR_NPM = re.compile(r"(?i)PATH|HOME|TMPDIR|LANG|npm_config_.*|(https?|no)_proxy|NODE_EXTRA_CA_CERTS|SSL_CERT_.*")
# A version or a tag. npm would also take an address or a path here.
_VERSION = re.compile(r"[0-9A-Za-z][0-9A-Za-z.+-]*")


def install(adapter: Adapter, version: str, folder: Path, env: Mapping[str, str], executor: Executor) -> Path:
    """Install that version unless it is there already, and return the path of its program."""
    if not _VERSION.fullmatch(version):
        raise BadInput(f"`agent_version` is {version!r}. Set it to a version such as {adapter.version}, or remove it.")
    prefix = folder.absolute() / f"{adapter.name}-{version}"
    program, finished = prefix / "node_modules/.bin" / adapter.program, prefix / "installed"
    if finished.exists() and program.exists():
        return program
    if (npm := shutil.which("npm", path=env.get("PATH", ""))) is None:
        raise BadInput(f"Installing {adapter.title} needs npm. Add actions/setup-node to the `work` job.")
    package, output = f"{adapter.package}@{version}", Excerpt(300)
    prefix.mkdir(parents=True, exist_ok=True)
    argv = [npm, "install", "--prefix", str(prefix), "--no-audit", "--no-fund", "--loglevel", "error", package]
    allowed = {name: value for name, value in env.items() if _FOR_NPM.fullmatch(name)}
    ended = executor.run(ProcessSpec(argv, prefix, allowed, TIMEOUT, output.add))
    if ended.code or not program.exists():
        cause = f"It took over {TIMEOUT} seconds." if ended.timed_out else " ".join(output.text().split())
        raise BadInput(f"npm could not install {package}. Check `agent_version` and the runner's network. {cause}")
    finished.touch()
    return program
