"""Writes the shell text that does, in `setup` or a gate, what a step does in CI."""

import re
import shlex

from ralph_bot.onboarding.ci.base_commit import BASE
from ralph_bot.onboarding.ci.jobs import WORKSPACE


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
