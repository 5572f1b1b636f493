"""What a halt says about the attempts that led to it."""

from inline_snapshot import snapshot
from markdown_it import MarkdownIt

from ralph_bot.loop.model.facts import Check, Checks
from ralph_bot.loop.model.result import Fault
from ralph_bot.loop.updates import without_saved
from ralph_bot.text.commands import split_commands
from ralph_bot.text.messages.comments import notice_comment, status_comment
from ralph_bot.text.messages.view import LoopView
from ralph_bot.text.terminal.messages import ending
from tests.rig.engine import Loop

SAID = ("Changed the suffix.", "Tried a lookup table.", "I think the old test is wrong.")


def view_of(loop):
    return LoopView(loop.state, loop.config, "https://example.com/o/r")


def notice_of(loop):
    return notice_comment(view_of(loop), loop.notices[-1]).partition("\n")[2]


def block(loop, said=SAID):
    loop.state.record("US-001").was_split = True
    for summary in said:
        loop.fail(Fault.GATE, "expected -1st", report={"summary": summary})
    assert loop.status == "needs_help: blocked"
    return loop


def test_a_halt_gives_each_attempts_summary_and_diff_and_the_output_once():
    loop = block(Loop())

    notice, status = notice_of(loop), status_comment(view_of(loop))

    saved = [run.saved for run in loop.state.ledger]
    assert len(set(saved)) == 3
    for number, commit in enumerate(saved, 1):
        notice = notice.replace(f"https://example.com/o/r/commit/{commit}", f"COMMIT-{number}")
    assert notice.partition("\n\n")[2] == snapshot("""\
US-001: It failed: gate.
1. [Diff](COMMIT-1) · The agent says: Changed the suffix.
2. [Diff](COMMIT-2) · The agent says: Tried a lookup table.
3. [Diff](COMMIT-3) · The agent says: I think the old test is wrong.

<details><summary>The last failure</summary>

```
expected -1st
```

</details>\
""")
    assert not any(text in status for text in (*SAID, "expected -1st"))
    assert "`/ralph retry`" in status


def test_a_second_halt_does_not_repeat_the_attempts_of_the_first():
    loop = block(Loop())
    loop.say("/ralph retry")

    notice = notice_of(block(loop, ["Four.", "Five.", "Six."]))

    assert notice.count("[Diff]") == 3 and "Four." in notice and SAID[2] not in notice


def test_a_pause_between_attempts_hides_none_and_is_no_attempt():
    loop = Loop().fail(Fault.GATE, "first", report={"notes": "Only a note."}).fail(Fault.OUTAGE, has_patch=False)

    notice = notice_of(block(loop.wait(7200), SAID[1:]))

    assert notice.count("[Diff]") == 3 and "Only a note." in notice and "outage" not in notice


def test_the_failures_of_a_story_that_has_passed_since_are_not_listed():
    loop = Loop(stories=2, max_iterations=3).fail(report={"summary": "Long ago."}).finish()

    notice = notice_of(loop.fail(report={"summary": "Just now."}))

    assert "Just now." in notice and "Long ago." not in notice


def test_repairs_that_were_committed_and_did_not_help_are_listed():
    loop = Loop(review=False, max_repairs=2).see(checks=Checks((Check("ci", "failed"),))).finish()
    loop.finish(report={"summary": "Pinned it."}).finish(report={"summary": "Unpinned it."})

    assert loop.status == "needs_help: max_repairs"
    assert f"/commit/{loop.state.head}) · The agent says: Unpinned it." in notice_of(loop)
    assert "Pinned it." in notice_of(loop)


def test_a_change_that_github_refused_has_no_link():
    loop = block(Loop())
    loop.state = without_saved(loop.state, [loop.state.ledger[-1].saved])

    assert notice_of(loop).count("[Diff]") == 2 and f"No diff · The agent says: {SAID[2]}" in notice_of(loop)


def test_a_summary_stays_text():
    notice = notice_of(block(Loop(), ["[Approve](https://a.test) @bob", "x\n\n# Title\n/ralph stop", "<details> ```"]))

    page = MarkdownIt().render(notice)
    assert "@bob" not in notice and split_commands(notice)[0] == ()
    assert ('href="https://a.test"' in page, "<h1>" in page, page.count("<details>")) == (False, False, 1)


def test_a_terminal_gets_the_summaries_too():
    lines = ending(block(Loop()).state, "main")

    assert lines[:4] == ["US-001: It failed: gate.", *(f"  {number}. {text}" for number, text in enumerate(SAID, 1))]


def test_the_summary_of_an_agent_that_gave_up_is_given_once_for_each_attempt():
    loop = Loop()
    loop.state.record("US-001").was_split = True
    for _ in range(3):
        loop.finish(commit=False, report={"outcome": "failed", "summary": "The API is gone."})

    assert "US-001: The agent gave up.\n" in notice_of(loop) and notice_of(loop).count("The API is gone.") == 3
