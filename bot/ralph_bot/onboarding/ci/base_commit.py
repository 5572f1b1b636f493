"""Rewrites commands that compare a pull request with its base, so that they use `RALPH_BASE_SHA`."""

import re
from collections.abc import Iterable

from ralph_bot.project.shell import ShellCommand, expand_in_single_quotes

BASE = "${RALPH_BASE_SHA}"
# This stands for the pull request's last commit. A gate runs before there is one.
HEAD = "${PULL_REQUEST_HEAD}"
_HEAD = rf"""["']?(?:HEAD\b|{re.escape(HEAD)})["']?"""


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
