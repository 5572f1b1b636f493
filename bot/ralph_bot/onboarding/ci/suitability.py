"""Decides whether a command can be a gate, wherever it came from."""

import re

from ralph_bot.onboarding.ci.base_commit import HEAD
from ralph_bot.onboarding.ci.commands import kinds_of
from ralph_bot.onboarding.ci.publishing import find_publishing
from ralph_bot.project.scripts import Reach

_NEEDS_THE_MACHINE = re.compile(
    r"(?m)^(?:(?:docker(?:-compose)?|podman)(?= (?:-|run|compose|build|exec|up|pull|start))|apt(?:-get)?(?= .*install)"
    r"|rustup \w+ (?:add|install)|corepack enable|gem install|git submodule (?:update|init))"
    r"|--with-deps|\binstall-deps\b|(?<=pip install )--system\b"
)
_OUTSIDE_DATA = re.compile(r"\b(?:audit|outdated|govulncheck|snyk|trivy|lychee|linkinator|link.?check|api\.github)\b")
_ONE_SCRIPT = re.compile(r"(?:npm|pnpm|yarn|bun run)(?: run| --if-present)* [\w:-]+(?: --if-present)?")
_ONLY_CHECKS = re.compile(r"(?i)check|diff|dry-run|verify|validate|--test| -[cdl]\b")
_REWRITES = re.compile(r" (?:--write|-w)\b|\Agofmt .*\Z")


def needs_the_machine(reach: Reach) -> str | None:
    """Return the part of a command that needs root or Docker, or that changes what is read-only in confinement."""
    if any(command.is_sudo for command in reach.commands):
        return "sudo"
    return found[0] if (found := _NEEDS_THE_MACHINE.search(reach.text)) else None


def why_no_gate(script: str, reach: Reach) -> str | None:
    kinds = kinds_of(reach.commands)
    if publishing := find_publishing(reach):
        return publishing.reason
    if need := needs_the_machine(reach):
        return f"It uses `{need}`, which a confined command cannot, so it is left to CI."
    if _OUTSIDE_DATA.search(script if "test" in kinds else reach.text):
        return "Its result depends on data outside the repository, such as advisories or links."
    if re.search(r"--target[= ]\S*(?:windows|darwin|android|wasm|thumb|riscv|i686|aarch64)", script):
        return "It builds for another platform."
    is_known = _ONE_SCRIPT.fullmatch(script) and (reach.scripts or "--if-present" in script)
    if is_known and all(command.program in ("echo", "exit", "true") for command in reach.commands[1:]):
        return "Its script is missing or only a placeholder, so it checks nothing."
    if not kinds:
        return "Ralph does not recognise it as a test, a linter, a type check or a build."
    only_checks = _ONLY_CHECKS.search(reach.text) and not _REWRITES.search(reach.text)
    rewrites = (kinds == ["format"] and not only_checks) or re.search(r"(?::|--)(?:fix|write)(?: |$)", script)
    if rewrites and "git diff" not in f"{script} {reach.text}":
        return "It rewrites files, or lists them and passes. A formatter belongs in `fix`."
    if HEAD in script or re.search(r"\bcommitlint\b|git (status|diff.* HEAD\b)|--to-ref", reach.text):
        return "It reads commits or `git status`, and gates run before Ralph commits."
    return None
