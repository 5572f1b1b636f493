"""No text makes a search backtrack."""

from math import isqrt

import pytest

from ralph_bot.loop.notes import is_thanks
from ralph_bot.text.commands import split_commands
from ralph_bot.text.sanitize.escape import escape_markdown, log_line
from ralph_bot.text.sanitize.hidden import visible
from tests.rig.growth import grows_linearly

LENGTH = 100_000


def repeated(start, unit, length):
    return f"{start}{unit * (length // len(unit))}end"


@pytest.mark.parametrize(
    ("start", "unit"),
    [
        ("fix", "_"),
        ("fix", " "),
        ("", "fix-"),
        ("", "fix:http://"),
        ("", "\n"),
        ("", " \n"),
        ("\x1b[", "0"),
        ("", "\x1b]"),
        ("", "[\n"),
        ("[", "\\[\n"),
    ],
)
@grows_linearly(LENGTH)
def test_making_text_inert(start, unit, size):
    text = repeated(start, unit, size)
    assert all(clean(text).endswith("nd") for clean in (escape_markdown, log_line))


@pytest.mark.parametrize(
    ("start", "unit"),
    [
        *(
            ("a ", unit)
            for unit in ("<!--", "<?", "<![CDATA[", "<!a", "![", "](", '](a "', "[", "<a b='", "<a b=\"<a c='")
        ),
        ("a <b", " c"),
        ("a <b c", " "),
        ("a [b](c", " "),
        ("<div>", "<?"),
    ],
)
@grows_linearly(LENGTH)
def test_removing_hidden_text(start, unit, size):
    assert visible(repeated(start, unit, size)).endswith("end")


@grows_linearly(5 * LENGTH)
def test_backticks_that_never_close(size):
    text = "/ralph stop\n" + " ".join("`" * length for length in range(1, isqrt(2 * size)))
    assert visible(text) == text
    assert split_commands(text)[0][0].verb == "stop"


@pytest.mark.parametrize(
    ("start", "unit"),
    [("/ralph a", " "), ("/ralph", " :"), ("/ralph include ", "#"), ("/ralph stop ", "now "), ("/ralph skip ", "a")],
)
@grows_linearly(LENGTH)
def test_reading_commands(start, unit, size):
    assert len(split_commands(repeated(start, unit, size))[0]) == 1


@grows_linearly(LENGTH)
def test_telling_pleasantries(size):
    assert not any(is_thanks(repeated("", "ok ", length)) for length in (190, size))
