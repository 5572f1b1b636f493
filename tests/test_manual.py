"""Holds the manual to the code: the reference is complete and true, and every link leads somewhere."""

import json
import re
import tomllib
from urllib.parse import unquote

import pytest
import typer
import yaml
from markdown_it import MarkdownIt

from ralph_bot import __version__
from ralph_bot.cli import application
from ralph_bot.config import Config, Gate
from ralph_bot.config.load import parse_config
from ralph_bot.onboarding.init.labels_secrets import LABELS
from ralph_bot.server.routes import create_app
from ralph_bot.server.settings import Settings
from ralph_bot.text.commands import _GRAMMAR, split_commands
from tests.rig import ROOT

MANUAL = sorted(ROOT.glob("docs/*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), *MANUAL, ROOT / "bench/README.md"]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def parsed(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def anchors(page):
    tokens = parsed(page)
    headings = (tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = unquote(link).partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def reference(heading):
    return re.search(rf"(?s)\n## {heading}\n(.*?)(?=\n## |\Z)", (ROOT / "docs/reference.md").read_text())[1]


def subcommands(group, name="ralph"):
    for inner, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from subcommands(command, f"{name} {inner}")
        else:
            yield f"{name} {inner}", command


def test_the_reference_gives_every_command_with_exactly_its_flags():
    rows = re.findall(r"(?m)^\| `(ralph(?: [a-z]+)+)(.*)", reference("Command line"))
    documented = {name: set(re.findall(r"(?<=[ \[`])--?[a-z][a-z-]*", rest)) for name, rest in rows}

    assert documented == {
        name: {flag for one in command.params for flag in (*one.opts, *one.secondary_opts) if flag.startswith("-")}
        for name, command in subcommands(typer.main.get_command(application()))
    }


def test_the_reference_gives_every_comment_command_and_each_parses_as_one():
    cells = re.findall(r"(?m)^\| (`/ralph.*?) \|", reference("Comment commands"))
    values = {"STORY": "US-1", "DATE": "2026-01-31", "N": "3", "COMMENT-URL": "https://a.test/1#issuecomment-2"}
    verbs = set()
    for line in re.findall(r"`(.*?)`", " ".join(cells)):
        words = [values.get(word, word) for word in re.sub(r"[][]", "", line).split()]
        verbs.add(split_commands(" ".join(words))[0][0].verb)

    assert verbs == {*_GRAMMAR, "pause all", "resume all", "skip review"}


def test_the_reference_gives_every_label():
    assert set(re.findall(r"`(ralph(?::[a-z-]+)?)`", reference("Labels"))) == LABELS.keys()


def test_the_reference_gives_every_key_with_its_default():
    page = reference("Configuration")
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


def test_the_hosting_page_names_every_action_input_server_setting_and_route():
    actions = (yaml.safe_load(path.read_text()) for path in ROOT.glob("actions/*/action.yml"))
    rules = create_app(Settings(), None, None).url_map.iter_rules()
    names = {
        *(name for action in actions for name in action["inputs"]),
        *(f"RALPH_{key.upper()}" for key in Settings.model_fields),
        *(f"{method} {rule.rule}" for rule in rules for method in rule.methods - {"HEAD", "OPTIONS"}),
    }
    page = (ROOT / "docs/hosting.md").read_text()

    assert [name for name in names if not re.search(f"`{name}[`:]", page)] == []


def test_every_example_of_a_configuration_loads():
    blocks = [token.content for page in MANUAL for token in parsed(page) if token.info == "toml"]
    examples = [text for text in blocks if "mcp_servers" not in tomllib.loads(text)]

    assert examples
    for text in examples:
        assert parse_config(text.encode(), ".ralph/config.toml").config.model_fields_set == tomllib.loads(text).keys()


@each_page
def test_every_relative_link_and_anchor_resolves(page):
    inline = (child for token in parsed(page) for child in token.children or ())
    links = filter(None, (token.attrGet("href") or token.attrGet("src") for token in inline))

    assert [link for link in links if not link.startswith("https://") and not resolves(link, page)] == []


def test_every_page_that_the_source_names_exists():
    folders = ("bot/ralph_bot", "actions", "workflows", "docker", ".ci", ".github")
    files = [ROOT / "Dockerfile", ROOT / "Makefile", *(path for name in folders for path in (ROOT / name).rglob("*"))]
    texts = (path.read_text(errors="replace") for path in files if path.is_file() and path.suffix != ".pyc")
    named = {link for text in texts for link in re.findall(r"\bdocs/[\w-]+\.md(?:#[\w-]+)?", text)}

    # A message gives docs/plan.md as an example of a user's own file.
    assert [link for link in named - {"docs/plan.md"} if not resolves(link, ROOT / "README.md")] == []


def test_the_introduction_is_short_and_leads_to_every_page():
    texts = [(ROOT / name).read_text() for name in ("README.md", "docs/start.md", "docs/daily-use.md")]

    assert sum(len(text.split()) for text in texts) <= 15 * 220
    assert [page.name for page in MANUAL if f"(docs/{page.name})" not in texts[0]] == []


def test_the_changelog_opens_with_this_version():
    assert re.search(r"(?m)^## (.*)", (ROOT / "CHANGELOG.md").read_text())[1] == __version__
