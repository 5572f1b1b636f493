"""Everything that a release offered keeps working. Entries are added to surface.json, and never removed."""

import json
import re
from pathlib import Path

import typer
import yaml

from ralph_bot.cli import application
from ralph_bot.commands.parser import split_commands
from ralph_bot.config import Config, Gate
from ralph_bot.loop.model.status import Status
from ralph_bot.server.routes import create_app
from ralph_bot.server.settings import Settings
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


def test_the_configuration_page_gives_every_key_with_its_default():
    page = (ROOT / "docs/configuration.md").read_text()
    gate_table = re.search(r"(?s)\| Gate key .*?\n\n", page)[0]
    for text, fields in ((page.replace(gate_table, ""), Config.model_fields), (gate_table, Gate.model_fields)):
        documented = dict(re.findall(r"(?m)^\| `(\w+)` \| ?(.*?) \|", text))
        assert documented.keys() == fields.keys()
        for key, shown in documented.items():
            default = None if fields[key].is_required() else fields[key].get_default(call_default_factory=True)
            if shown.startswith("`"):
                assert json.loads(shown.strip("`")) == default, key
            else:
                assert default is None or key == "dependency_files", key


def test_links_in_the_manual_lead_somewhere():
    for page in (ROOT / "README.md", ROOT / "CONTRIBUTING.md", *ROOT.glob("docs/*.md")):
        for path, anchor in re.findall(r"\]\((?!http)([\w./-]*\.md)?(?:#([\w-]+))?\)", page.read_text()):
            headings = re.findall(r"(?m)^#+ (.*)", (page.parent / (path or page.name)).read_text())
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert not anchor or anchor in anchors, (page.name, path, anchor)


def test_the_introduction_takes_ten_minutes_to_read_and_leads_to_every_page():
    texts = [(ROOT / name).read_text() for name in ("README.md", "docs/setup.md", "docs/usage.md")]

    assert sum(len(text.split()) for text in texts) <= 10 * 220
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in texts[0]] == []
