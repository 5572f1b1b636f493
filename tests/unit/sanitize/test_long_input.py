"""No text makes a search backtrack.

Nothing is timed. The inputs are so long that a quadratic search would take minutes, and so meet pytest's limit for a
test that hangs; a linear one takes a fraction of a second.
"""

import pytest

from ralph_bot.loop.note_filter import is_thanks
from ralph_bot.text.commands import split_commands
from ralph_bot.text.sanitize.escape import escape_markdown, log_line
from ralph_bot.text.sanitize.hidden import visible

pytestmark = pytest.mark.timeout(120)


def repeated(start, unit, length=400_000):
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
def test_making_text_inert(start, unit):
    text = repeated(start, unit)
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
def test_removing_hidden_text(start, unit):
    assert visible(repeated(start, unit)).endswith("end")


def test_backticks_that_never_close():
    text = "/ralph stop\n" + " ".join("`" * length for length in range(1, 1000))
    assert visible(text) == text
    assert split_commands(text)[0][0].verb == "stop"


@pytest.mark.parametrize(
    ("start", "unit"),
    [("/ralph a", " "), ("/ralph", " :"), ("/ralph include ", "#"), ("/ralph stop ", "now "), ("/ralph skip ", "a")],
)
def test_reading_commands(start, unit):
    assert len(split_commands(repeated(start, unit))[0]) == 1


@pytest.mark.parametrize("length", [190, 400_000])
def test_telling_pleasantries(length):
    assert not is_thanks(repeated("", "ok ", length))
