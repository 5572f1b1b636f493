"""Everything that a release offered keeps working. Entries are added to surface.json, and never removed."""

import json
from pathlib import Path

import typer
import yaml

from ralph_bot.cli import application
from ralph_bot.config import Config, Gate
from ralph_bot.loop.model.status import Status
from ralph_bot.server.routes import create_app
from ralph_bot.server.settings import Settings
from ralph_bot.text.commands import split_commands
from tests.rig import ROOT

RELEASED = Path(__file__).parent
SURFACE = json.loads((RELEASED / "surface.json").read_text())


def commands(command, name="ralph"):
    found = {f"{name} {flag}" for parameter in command.params for flag in parameter.opts}
    for inner, subcommand in getattr(command, "commands", {}).items():
        found |= {f"{name} {inner}", *commands(subcommand, f"{name} {inner}")}
    return found


def offered():
    actions = {path.parent.name: yaml.safe_load(path.read_text()) for path in ROOT.glob("actions/*/action.yml")}
    rules = create_app(Settings(), None, None).url_map.iter_rules()
    return {
        "command line": commands(typer.main.get_command(application())),
        "configuration": {*Config.model_fields, *(f"quality_gates.*.{key}" for key in Gate.model_fields)},
        "action inputs": {f"{name}: {key}" for name, action in actions.items() for key in action["inputs"]},
        "server settings": {f"RALPH_{key.upper()}" for key in Settings.model_fields},
        "routes": {f"{method} {rule.rule}" for rule in rules for method in rule.methods - {"HEAD", "OPTIONS"}},
        "statuses": set(Status),
    }


def test_everything_released_is_still_offered_and_everything_offered_is_pinned():
    assert offered() == {kind: set(SURFACE[kind]) for kind in SURFACE if kind != "comment commands"}


def test_comment_commands_mean_what_they_meant():
    for line, (verb, argument) in SURFACE["comment commands"].items():
        (command,), _ = split_commands(line)
        assert (command.verb, command.argument) == (verb, argument)
