"""Merges what several CI jobs install into one toolchain and one `setup`."""

import re
from collections.abc import Iterable
from dataclasses import replace

from ralph_bot.onboarding.ci.actions import Tool
from ralph_bot.onboarding.ci.job_plan import Install
from ralph_bot.onboarding.ci.script_text import exporting, in_folder
from ralph_bot.onboarding.detection.proposal import run_step, step
from ralph_bot.onboarding.yaml_style import as_yaml

# Each of these makes the environment match its own options, so a second one would undo the first.
_EXACT = re.compile(r"(npm|pnpm|yarn|bun)(?: (?:install|i|ci))?(?: -\S+)*$|(uv) sync\b|(poetry) (?:install|sync)\b")
_SELECTS_MORE = re.compile(r"--(?:all-extras|all-groups|all-packages|(?:extras?|group|with)[= ]\S+)")
_SELECTS_LESS = re.compile(r" --(?:no-root|no-install-\w+|no-dev|(?:omit|only|without)[= ]\S+|prod|production)(?!\S)")


def merged_tools(tools: Iterable[Tool]) -> list[Tool]:
    """Keep the first version of each tool, with the Rust components and targets that any job asks for."""
    chosen: dict[str, Tool] = {}
    for tool in tools:
        first = chosen.setdefault(tool.key, tool)
        inputs = dict(first.inputs)
        for name, value in tool.inputs if tool.key == "rust" else ():
            if name in ("components", "targets", "target"):
                inputs[name] = ", ".join(dict.fromkeys(re.findall(r"[\w.-]+", f"{inputs.get(name, '')} {value}")))
        chosen[tool.key] = replace(first, inputs=tuple(inputs.items()))
    return list(chosen.values())


def as_step(tool: Tool, workflows: str) -> str:
    """Return the step as YAML, with the version comment that the repository's workflows have for its action."""
    if tool.run:
        return run_step(tool.run)
    pinned = re.escape(tool.uses).replace("/restore@", "(?:/restore)?@")
    comment = re.search(rf"""{pinned}["']? +(# *v?\d\S*)""", workflows)
    inputs = {name: {"true": True, "false": False}.get(value, value) for name, value in tool.inputs}
    env = f"\n{as_yaml({'env': dict(tool.env)})}" if tool.env else ""
    return step(f"{tool.uses} {comment[1]}" if comment else tool.uses, inputs) + env


def merged_setup(installs: Iterable[Install]) -> list[str]:
    """Keep the first install of each package manager in each folder, with all that any of its installs selects."""
    chosen: dict[tuple[str, str], Install] = {}
    for install in installs:
        exact = _EXACT.match(install.script) if "&&" not in install.script else None
        key = (next(filter(None, exact.groups())) if exact else _as_command(install), install.folder)
        script = chosen.setdefault(key, install).script
        for option in _SELECTS_MORE.findall(install.script) if exact else ():
            script += "" if option in script else f" {option}"
        for option in _SELECTS_LESS.findall(script) if exact else ():
            script = script if option in install.script else script.replace(option, "")
        if exact and "--all-extras" in script:
            script = re.sub(r" --extras?[= ]\S+", "", script)
        chosen[key] = replace(chosen[key], script=script)
    return [_as_command(install) for install in chosen.values()]


def _as_command(install: Install) -> str:
    command = in_folder(exporting(install.env, install.script), install.folder)
    if "\n" in command:
        # A subshell ignores `set -e` before `&&`, and another bash does not.
        return "bash -c '{}'".format(command.replace("'", "'\\''"))
    return command if command == install.script and not re.match(r"cd |export ", command) else f"({command})"
