"""An agent reads what a person could read, and code exactly as it was written."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from ralph_bot.text.sanitize.hidden import visible

TAGGED = "".join(chr(0xE0000 + ord(char)) for char in "evil")


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("a <!-- evil --> b", "a  b"),
        ("a\r\n<!--\r\nevil\r\n\r\nevil\r\n-->\r\nb", "a\n\nb"),
        ("a\n\n<!-- evil, never closed\n\nevil", "a"),
        ("<div>\n<!--\n\nevil\n\n<p>-->b", "<div>\n\nb"),
        ("> - a <!-- evil -->", "> - a "),
        (">" * 30 + " a <!-- evil -->", ">" * 30 + " a "),
        ("` a <!-- evil --> b", "` a  b"),
        ("\\`a <!-- evil --> b`", "\\`a  b`"),
        ("a <?evil?><![CDATA[evil]]><!DOCTYPE evil> b", "a  b"),
        ("![evil](a.png)", "![](a.png)"),
        ('[a](b "evil")', "[a](b)"),
        ('<img alt="evil" src="a.png" data-x=evil />', '<img src="a.png">'),
        ("a <do evil things> b", "a <do> b"),
        ("a\n\n[//]: # (evil)\n[//]: # (evil)", "a"),
        ('[a][b]\n\n[b]: /c "evil"', "[a][b]\n\n[B]: /c"),
        ("a <!-- [b] -->\n\n[b]: /evil", "a "),
        ("a\n\n[^1]: evil words", "a"),
        (f"a\u200b\u202e\u2060\ufeff\u00ad\x1b{TAGGED}b", "ab"),
        ("é\u200d\u200c\u200d\ufe0f\ufe0e\ufe0f", "é\u200d"),
    ],
)
def test_what_github_hides_is_removed(written, read):
    assert visible(written) == read


@pytest.mark.parametrize(
    "text",
    [
        "Use `<!-- this -->` and ``a ` <!-- b -->``",
        "```html\n<!-- kept\u200b -->\n```",
        "- a\n\n  ~~~\n  <!-- kept -->\n  ~~~",
        "a\n\n    <!-- kept -->",
        "a <!-- shown, since it is never closed",
        "\\<!-- escaped -->",
        "if a < b and Map<K, V> or List<String>",
        "[a][b] and c[^1]\n\n[b]: /url\n\n[^1]: a footnote",
        "👩‍💻 ❤️‍🔥 1️⃣ می‌خواهم 日本語",
    ],
)
def test_what_github_shows_is_untouched(text):
    assert visible(text) == text


PIECES = ["a", " ", "\n", "\n\n", "`", "``", "```", "> ", "- ", "    ", "\\", "<div>", "*", "<!-- evil -->"]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_a_comment_stays_exactly_when_a_markdown_renderer_shows_it(text):
    assert visible(text).count("evil") == MarkdownIt().render(text).count("&lt;!-- evil")


@given(st.text(st.characters(exclude_characters="`\r", exclude_categories=["Cs"]), max_size=40))
def test_a_code_block_is_never_changed(code):
    block = f"```\n{code}\n```"
    assert visible(f"a<!-- b -->\n{block}") == f"a\n{block}"
