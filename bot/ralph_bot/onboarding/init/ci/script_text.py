"""Writes the shell text that does, in `setup` or a gate, what a step does in CI.

A command that compares a pull request with its base is rewritten to use `RALPH_BASE_SHA`.
"""

import re
import shlex
from collections.abc import Iterable

from ralph_bot.project.shell import ShellCommand, expand_in_single_quotes

BASE = "${RALPH_BASE_SHA}"
# This stands for the pull request's last commit. A gate runs before there is one.
HEAD = "${PULL_REQUEST_HEAD}"
WORKSPACE = "${GITHUB_WORKSPACE}"
_HEAD = rf"""["']?(?:HEAD\b|{re.escape(HEAD)})["']?"""


def exporting(env: dict[str, str], script: str) -> str:
    """Return the script with a command before it that sets the variables."""

    def quoted(value: str) -> str:
        parts = re.split(f"({re.escape(BASE)}|{re.escape(WORKSPACE)})", value)
        return "".join(f'"{part}"' if part in (BASE, WORKSPACE) else shlex.quote(part) for part in parts if part)

    lines = [f"export {' '.join(f'{name}={quoted(value)}' for name, value in env.items())}"] if env else []
    if "GITHUB_WORKSPACE" in f"{lines}{script}":
        lines.insert(0, 'GITHUB_WORKSPACE="$(git rev-parse --show-toplevel)"')
    return ("\n" if "\n" in script else " && ").join([*lines, script])


def in_folder(script: str, folder: str) -> str:
    separator = " || exit\n" if "\n" in script else " && "
    return script if folder == "." else f"cd {shlex.quote(folder)}{separator}{script}"


def as_one_script(texts: list[str], are_simple: bool) -> str:
    """Join statements so that the first failure ends the script, as it does in Actions."""
    if are_simple:
        return " && ".join(re.sub(r"\s*\\\n\s*", " ", text) for text in texts)
    return "\n".join(["set -e", *texts])


def repeatable(script: str) -> str:
    """CI starts with an empty checkout, and `setup` may run twice in one."""
    script = re.sub(r"\bmkdir (?!-)", "mkdir -p ", script)
    return re.sub(r"\buv venv\b(?!.*--(?:clear|allow-existing))", "uv venv --allow-existing", script)


def without_run(script: str) -> str:
    """Give `npm run test` and `npm test` one spelling."""
    return re.sub(r"\b(npm|pnpm|yarn) run ", r"\1 ", script)


def remote_branch(branches: Iterable[str]) -> re.Pattern[str]:
    names = "|".join(map(re.escape, [*branches, "$GITHUB_BASE_REF", "${GITHUB_BASE_REF}", "HEAD"]))
    return re.compile(rf"(?<![\w/-])(?:refs/)?(?:remotes/)?origin/(?:{names})(?![\w/-])")


def with_base_commit(script: str, branches: list[str]) -> str:
    """Compare the files, and not the last commit, with the base commit."""
    script = remote_branch(branches).sub(BASE, script)
    script = re.sub(rf"(--(?:base|since)[= ])(?:{'|'.join(map(re.escape, branches))})(?![\w/-])", rf"\1{BASE}", script)
    script = re.sub(rf"""({re.escape(BASE)}["']?)(?:\.\.\.?| )(?:HEAD\b|{re.escape(HEAD)})""", r"\1", script)
    # Without these, pre-commit checks the staged files, and Ralph stages the change.
    script = re.sub(r" --from-ref[= ]\S+ --to-ref[= ]\S+", "", script)
    script = re.sub(rf" --head[= ]{_HEAD}", "", script).replace(f"{BASE}...", BASE)
    return expand_in_single_quotes(script, BASE)


def base_variables(commands: list[ShellCommand]) -> dict[str, str]:
    """Return the variables that tell Turborepo and Nx which commit to compare with."""
    wanted = {"TURBO_SCM_BASE": r"\bturbo\b.* --affected\b", "NX_BASE": r"\bnx\b(?!.*--base\b).*\b(affected|format)\b"}
    return {name: BASE for name, pattern in wanted.items() if any(re.search(pattern, one.text) for one in commands)}
