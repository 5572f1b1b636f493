"""Which lines of a comment are commands."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_bot.text.commands import split_commands
from ralph_bot.text.sanitize.hidden import visible

URL = "https://example.com/o/r/issues/1#issuecomment-7"
PLAIN = ("status", "help", "pause", "stop", "approve", "replan", "resume", "retry", "ignore")


def commands(text):
    return [f"{command.verb} {command.argument}".strip() for command in split_commands(visible(text))[0]]


@pytest.mark.parametrize(
    ("words", "meant"),
    [
        ("", "help"),
        (": stop", "stop"),
        ("stop, please!", "stop"),
        ("please stop", "stop"),
        ("Please stop now", "stop"),
        ("stop working", "stop"),
        ("Pause all loops, please", "pause all"),
        ("resume everything", "resume all"),
        ("stop all", "suggest pause all"),
        ("pause all animations on hover", "say pause all animations on hover"),
        ("status?", "status"),
        ("approve the plan", "approve"),
        ("resume 5", "resume 5"),
        ("resume 5 more iterations", "resume 5"),
        ("resume with 1 more iteration.", "resume 1"),
        ("retry US-002", "retry US-002"),
        ("skip story `US-002`", "skip US-002"),
        ("split 2.1", "split 2.1"),
        (f"include {URL}", f"include {URL}"),
        (f"include <{URL}>", f"include {URL}"),
        ("ignore this, it is for Bob", "ignore"),
        ("ignore: Bob, look", "ignore"),
        ("ignore the lint errors", "ignore the lint errors"),
        ("stop right now", "stop"),
        ("approve, looks good to me", "approve"),
        ("approve, but drop the cache", "say approve, but drop the cache"),
        ("skip 2 of the slow tests", "say skip 2 of the slow tests"),
        ("stop using tabs, use spaces", "say stop using tabs, use spaces"),
        ("aprove", "suggest approve"),
        ("approved", "suggest approve"),
        ("lgtm", "suggest approve"),
        ("stpo", "suggest stop"),
        ("cancel", "suggest stop"),
        ("continue", "suggest resume"),
        ("resum 5", "suggest resume"),
        ("resume 0", "suggest resume"),
        ("resume -3", "suggest resume"),
        ("resume 99999999999", "suggest resume"),
        ("skip", "suggest skip"),
        ("skpi US-002", "suggest skip"),
        ("include that", "suggest include"),
        ("stop using tabs", "say stop using tabs"),
        ("split the parser in two", "say split the parser in two"),
        ("replace foo with bar", "say replace foo with bar"),
        ("include the year in the footer", "say include the year in the footer"),
        ("Rename  Foo", "say Rename  Foo"),
        ("add tests", "say add tests"),
    ],
)
def test_what_follows_the_name(words, meant):
    assert commands(f"/ralph {words}") == [meant]


@pytest.mark.parametrize(
    ("comment", "found"),
    [
        ("Fine.\r\n/ralph approve\r\nThanks", ["approve"]),
        ("/ralph skip A\n/ralph resume", ["skip A", "resume"]),
        ("/ralph replan without the cache", ["replan", "say without the cache"]),
        ("/ralph stop, this is wrong", ["stop", "say this is wrong"]),
        ("/ralph pause - we release today", ["pause", "say we release today"]),
        ("/ralph skip US-001, US-002 and 2.1.", ["skip US-001", "skip US-002", "skip 2.1"]),
        ("/ralph retry US-002: use SQLite, not files", ["retry US-002", "say use SQLite, not files"]),
        (f"/ralph include {URL} - and keep it small", [f"include {URL}", "say keep it small"]),
        (f"/ralph include {URL} and {URL}8, please", [f"include {URL}", f"include {URL}8"]),
        (f"/ralph include: [her answer]({URL}). Thanks!", [f"include {URL}"]),
        ("/ralph include https://a.test/#intro in the docs", ["say include https://a.test/#intro in the docs"]),
        ("> why?\n\n/ralph stop", ["stop"]),
        ("A stray ` here\n/ralph stop", ["stop"]),
        ("``a`b``\n/ralph stop", ["stop"]),
        ("/ralhp approve", ["suggest approve"]),
        ("@ralph stop", ["suggest stop"]),
        ("@ralph what do you think?", []),
        ("@ralph", []),
        ("/graph", []),
        ("/label bug", []),
        ("/ralphie stop", ["suggest stop"]),
        ("/ralph/config is a path", []),
        ("Type /ralph stop", []),
        ("`/ralph stop`", []),
        ("`a\n/ralph stop\nb`", []),
        ("> /ralph stop", []),
        ("> quoted\n/ralph stop", []),
        ("- /ralph stop", []),
        ("    /ralph stop", []),
        ("~~~\n/ralph stop", []),
        ("<!--\n/ralph stop\n-->", []),
        ("<blockquote>\n\n/ralph stop\n\n</blockquote>\n\n/ralph status", ["status"]),
        ("<pre>\n/ralph stop\n</pre>", []),
    ],
)
def test_where_a_command_counts(comment, found):
    assert commands(comment) == found


def test_the_rest_of_the_comment_is_kept():
    assert split_commands("Use tabs.\n/ralph resume\n\n    code")[1] == "Use tabs.\n\n    code"


@given(
    st.sampled_from(PLAIN), st.randoms(), st.text(" \t", min_size=1, max_size=4), st.sampled_from(["", "\r\n", "\n"])
)
def test_case_spaces_and_line_ends_do_not_matter(verb, chance, gap, end):
    typed = "".join(chance.choice([char, char.upper()]) for char in f"/ralph{gap}{verb}{gap}")
    assert commands(f"{end}{typed}{end}") == [verb]


@given(st.lists(st.sampled_from(["/ralph stop", "", "```", "text", "`", "- a", "> b", "    c", "<div>"]), max_size=8))
def test_nothing_in_a_quote_or_a_fence_is_a_command(lines):
    assert commands("\n".join(f"> {line}" for line in lines)) == []
    assert commands("\n".join(["````", *lines, "````"])) == []
