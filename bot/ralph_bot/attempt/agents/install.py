"""Installs an agent's CLI in a folder of its own, on a runner that has none."""

import json
import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from ralph_bot.attempt.agents.adapter import Adapter
from ralph_bot.attempt.execution.executor import Access, Executor
from ralph_bot.attempt.execution.process import CannotStart, ProcessSpec
from ralph_bot.errors import BadInput
from ralph_bot.text.sanitize.excerpt import Excerpt

TIMEOUT = 600
# Install scripts are third-party code. They get the variables that npm needs, and none of the job's secrets.
_FOR_NPM = re.compile(r"(?i)PATH|HOME|TMPDIR|LANG|npm_config_.*|(https?|no)_proxy|NODE_EXTRA_CA_CERTS|SSL_CERT_.*")
# A version or a tag. npm would also take an address or a path here.
_VERSION = re.compile(r"[0-9A-Za-z][0-9A-Za-z.+-]*")
_NODE_SCRIPT = re.compile(rb"#!.*\bnode\b")


@dataclass
class _Shell:
    folder: Path
    env: dict[str, str]
    executor: Executor

    def run(self, *argv: str) -> tuple[str, str | None]:
        """Return the command's standard output, and the reason if it failed."""
        output, errors = Excerpt(300), Excerpt(300)
        try:
            access = Access(writable=(self.folder,), ecosystems=("node",))
            ended = self.executor.run(ProcessSpec(argv, self.folder, self.env, TIMEOUT, output.add, errors.add), access)
        except CannotStart as error:
            return "", f"It could not be started ({error.strerror})."
        if ended.timed_out:
            return "", f"It took over {TIMEOUT} seconds."
        return output.text().strip(), " ".join(f"{output.text()} {errors.text()}".split()) if ended.code else None


def install(adapter: Adapter, version: str, folder: Path, env: Mapping[str, str], executor: Executor) -> Adapter:
    """Install that version unless it is there already, and check that it starts. Raises BadInput."""
    if not _VERSION.fullmatch(version):
        raise BadInput(f"`agent_version` is {version!r}. Set it to a version such as {adapter.version}, or remove it.")
    prefix, package = folder.absolute() / f"{adapter.name}-{version}", f"{adapter.package}@{version}"
    prefix.mkdir(parents=True, exist_ok=True)
    shell = _Shell(prefix, {name: value for name, value in env.items() if _FOR_NPM.fullmatch(name)}, executor)
    if node := _newest_node(adapter, shell):
        shell.env["PATH"] = f"{node.parent}{os.pathsep}{shell.env['PATH']}"
    program, finished = prefix / "node_modules/.bin" / adapter.program, prefix / "installed"
    if not (finished.exists() and program.exists()):
        _run_npm(adapter, package, program, shell)
    # Node.js is named here and not put on PATH, so that the agent's commands still get the project's version.
    command = (str(node), str(program)) if node and _is_node_script(program) else (str(program),)
    printed, failure = shell.run(*command, "--version")
    if failure is not None:
        raise BadInput(
            f"npm installed {package}, but `{adapter.program} --version` fails. Check `agent_version`, and that "
            f"npm's `ignore-scripts` is not set for the `work` job. {failure}"
        )
    finished.touch()
    reported = printed.partition("\n")[0]
    remark = f"{adapter.remark} Installed {package}, which reports: {reported}"
    return replace(adapter, command=command, remark=remark.strip())


def _run_npm(adapter: Adapter, package: str, program: Path, shell: _Shell) -> None:
    if (npm := shutil.which("npm", path=shell.env.get("PATH", ""))) is None:
        raise BadInput(f"Installing {adapter.title} needs npm. Add actions/setup-node to the `work` job.")
    # From version 12 on, npm skips a package's install scripts unless this file allows them, and still succeeds.
    (shell.folder / "package.json").write_text(json.dumps({"allowScripts": {adapter.package: True}}))
    options = ("--prefix", str(shell.folder), "--no-audit", "--no-fund", "--loglevel", "error")
    _, failure = shell.run(npm, "install", *options, package)
    if failure is not None or not program.exists():
        cause = failure or f"The package has no program called `{adapter.program}`."
        raise BadInput(f"npm could not install {package}. Check `agent_version` and the runner's network. {cause}")


def _newest_node(adapter: Adapter, shell: _Shell) -> Path | None:
    """Return the newest Node.js on PATH. The first is often the project's, which may be too old for the CLI."""
    majors: dict[str, int] = {}
    for node in dict.fromkeys(shutil.which("node", path=folder) for folder in os.get_exec_path(shell.env)):
        if node and os.path.isabs(node) and (stated := re.match(r"v(\d+)\.", shell.run(node, "--version")[0])):
            majors[node] = int(stated[1])
    newest = max(majors, key=majors.__getitem__, default=None)
    if newest and majors[newest] < adapter.oldest_node:
        raise BadInput(
            f"{adapter.title} needs Node.js {adapter.oldest_node} or later, and the newest on PATH is "
            f"{majors[newest]}. In the `work` job, add an actions/setup-node step with `node-version: lts/*` "
            "before the project's own."
        )
    return Path(newest) if newest else None


def _is_node_script(program: Path) -> bool:
    with program.open("rb") as file:
        return bool(_NODE_SCRIPT.match(file.readline(200)))
