"""Rewrites a command that an agent reported, so that it runs anywhere and its exit status is meaningful."""

import os
import re
from pathlib import Path

from ralph_bot.plan.story import Plan
from ralph_bot.project.shell import commands_in

# After one of these operators, these programs check nothing, and their exit status hides that of the tests.
_MASKS = {
    **dict.fromkeys(("||", ";"), ("true", "echo")),
    **dict.fromkeys(("|", "|&"), ("tail", "head", "cat", "tee")),
}
_CHANGES_FOLDER = re.compile(r"(?<![\w./-])(?:cd|pushd) ")


def repeatable(command: str, folder: Path) -> str:
    """Drop endings that hide a failure, and make paths into the work tree `folder` relative."""
    command = command.strip()
    for last in reversed(commands_in(command)):
        before = command[: last.start].rstrip()
        operator = next((one for one in _MASKS if before.endswith(one)), "")
        if last.written[-1].end < len(command) or last.wrapping or last.program not in _MASKS.get(operator, ()):
            break
        command = before.removesuffix(operator).rstrip()
    return _relative(command, folder)


def make_repeatable(plan: Plan, folder: Path) -> None:
    for story in plan.user_stories:
        story.verify = story.verify and repeatable(story.verify, folder)
    plan.verify_command = plan.verify_command and repeatable(plan.verify_command, folder)
    if proposed := plan.proposed:
        proposed.setup = proposed.setup and _relative(proposed.setup, folder)
        proposed.gates = {name: repeatable(command, folder) for name, command in proposed.gates.items()}


def _relative(command: str, folder: Path) -> str:
    names = "|".join(map(re.escape, {os.path.abspath(folder), os.path.realpath(folder)}))
    root = re.compile(rf"""(?:^|(?<=[\s"'=:]))(?:{names})(?![^\s/"';&|:)])""")
    command = re.sub(rf"""^cd (["']?)(?:{names})/?\1 *(?:&&|;) *(?=\S)""", "", command)
    moved = _CHANGES_FOLDER.search(command)
    # After a `cd`, a relative path would be wrong, so git is asked for the root.
    last = moved.end() + 1 if moved else len(command)
    return root.sub(lambda match: "." if match.start() <= last else "$(git rev-parse --show-toplevel)", command)
