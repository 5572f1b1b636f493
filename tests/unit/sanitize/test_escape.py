"""Other people's text triggers nothing, and secrets are hidden in each of their spellings."""

import base64
import json
import re
from urllib.parse import quote

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from ralph_bot.text.commands import split_commands
from ralph_bot.text.messages.markers import key_of
from ralph_bot.text.sanitize.escape import escape, escape_markdown, fenced, log_line, own_log_line
from ralph_bot.text.sanitize.secrets import Secrets


@pytest.mark.parametrize(
    ("text", "posted"),
    [
        ("@bob, @acme/team", "@|bob, @|acme/team"),
        ("&#64;bob", "&|#64;bob"),
        ("@\x00bob", "@|bob"),
        ("Fixes #1, closes: acme/app#2", "Fixes issue #1, closes: issue acme/app#2"),
        ("_resolved_ GH-3", "_resolved_ issue GH-3"),
        ("fix https://example.com/a/b/issues/4", "fix issue https://example.com/a/b/issues/4"),
        ("[skip ci] [CI SKIP] [no ci] [skip actions]", "(skip ci) (CI SKIP) (no ci) (skip actions)"),
        ("a\nskip-checks: true", "a\nskip-checks|: true"),
        ("![a](b) <img src=b>", "!|[a](b) <|img src=b>"),
        ("<!-- ralph:status -->", "<|!-- ralph:status -->"),
        ("/Ralph stop", "/|Ralph stop"),
        ("\x1b[31mred\x1b[0m\u202e", "red"),
    ],
)
def test_what_would_be_live_is_broken(text, posted):
    assert escape(text).replace("\u200b", "|") == posted


@pytest.mark.parametrize(
    "text",
    ["a@example.com", "prefix #1", "fix the bug", "a < b && c", "https://example.com/acme/ralph.js", "日本語 🎉"],
)
def test_harmless_text_is_untouched(text):
    assert escape(text) == text


PIECES = [
    *(
        "@",
        "bob",
        "&#64;",
        "&commat;",
        "\\",
        " ",
        "\n",
        "\r",
        "\x00",
        "\x1b[0m",
        "`",
        "*",
        ":",
        "fixes",
        "#1",
        "&#35;1",
    ),
    *("[", "]", "skip ci", "!", "[a](b)", "<", "img src=a>", "!-- ralph:x -->", "/", "ralph stop", "::", "#", "##["),
]
HOSTILE = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


@settings(max_examples=400)
@given(HOSTILE)
def test_nothing_is_live_once_it_is_rendered(text):
    posted = escape(text)
    html = MarkdownIt().render(posted)
    assert not re.search(r"(?<![a-z0-9])@\w|<img|<!--|\bfixes:? +#\d", html)
    assert "[skip ci]" not in posted
    assert (key_of(posted), split_commands(posted)[0]) == (None, ())
    assert escape(posted) == posted


LINK_PIECES = [
    "[",
    "]",
    "[a]",
    "(b)",
    ": b",
    "[a]: b",
    "\\",
    "\n",
    "\n\n",
    "> ",
    "- ",
    "1. ",
    " ",
    "`",
    "\x00",
    "<a href=b>",
]


@settings(max_examples=1000)
@given(st.lists(st.sampled_from(LINK_PIECES), max_size=8).map("".join))
@example("[a]\n\n> 1. [a]: b")
@example("[a\nb\\]]\n\n[a\nb\\]]: b")
def test_no_link_hides_its_address(text):
    assert "<a " not in MarkdownIt().render(escape_markdown(text))


def test_brackets_that_make_no_link_are_untouched():
    text = "def first(rows: list[int]) -> list[int]: return rows[0][1]\n- [x] Done: yes"
    assert escape_markdown(text) == text


@given(HOSTILE)
def test_no_line_of_a_log_is_a_workflow_command(text):
    for line in re.split(r"[\r\n]", f"{log_line(text)}\n{own_log_line(text)}"):
        assert not line.lstrip().startswith("::") and "##[" not in line


@given(st.text("`~a\n ", max_size=20))
def test_text_cannot_leave_its_fence(text):
    assert [token.type for token in MarkdownIt().parse(fenced(text))] == ["fence"]


SECRET = 'sk-live/0123+4567"89abcdef'


@pytest.mark.parametrize(
    "spelling",
    [
        SECRET,
        quote(SECRET, safe=""),
        json.dumps(SECRET),
        SECRET.encode().hex(),
        *(base64.b64encode(f"{user}{SECRET}\n".encode()).decode() for user in ("", "a", "a:", "ab:")),
    ],
)
def test_a_secret_is_found_and_redacted_in_each_spelling(spelling):
    secrets = Secrets.of({"MODEL_API_KEY": SECRET})
    assert secrets.found_in(f"x = {spelling}".encode()) == {"MODEL_API_KEY"}
    # In base64 a few characters at each end depend on the neighbours, and stay.
    assert re.fullmatch(r".{0,4}\*\*\*.{0,8}", secrets.redact(spelling))


def test_short_values_paths_and_ordinary_variables_are_not_secrets():
    environment = {"A_TOKEN": "true", "B_KEY": "/home/someone/.ssh/id_rsa", "EDITOR": "a-very-long-editor-name"}
    assert not Secrets.of(environment, named=["A_TOKEN"])
