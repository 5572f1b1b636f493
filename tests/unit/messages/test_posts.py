"""Every comment that Ralph can post, rendered."""

import re
from datetime import timedelta

import pytest
from markdown_it import MarkdownIt

from ralph_bot.loop.model.notices import Notice, Topic
from ralph_bot.loop.model.result import CheckWarning, WarningKind
from ralph_bot.loop.model.status import Halt, Reason, Status
from ralph_bot.text.commands import split_commands
from ralph_bot.text.messages.comments import explain, halt_text, notice_comment, status_comment
from ralph_bot.text.messages.markers import BODY_END, BODY_START
from ralph_bot.text.messages.pull import pull_body
from ralph_bot.text.messages.pull_edits import PullEditor
from ralph_bot.text.messages.view import LoopView
from tests.rig.engine import START, Loop, plan, story

LIMIT = 65_536
WAY_ON = r"`/ralph\b|continues|Reopen it"


def page_of(loop):
    return LoopView(loop.state, loop.config, "https://example.com/o/r", 2)


@pytest.mark.parametrize("reason", Reason)
def test_every_halt_says_why_and_how_to_go_on(reason):
    loop = Loop()
    bare = halt_text(page_of(loop), Halt(reason=reason, subject="7", until=START + timedelta(hours=1)))
    assert re.search(WAY_ON, bare)

    loop.state.stop(halt := Halt(reason=reason, subject="@bob\n/ralph stop", detail="```\n@bob", url="https://a.test"))
    notice = Notice(key="halt-1", topic=Topic.HALT, halt=halt)
    for text in (status_comment(page_of(loop)), notice_comment(page_of(loop), notice)):
        assert "@bob" not in text and split_commands(text)[0] == ()
        assert '<a href="https://a.test">Details</a>' in MarkdownIt().render(text)


@pytest.mark.parametrize("reason", Reason)
def test_a_terminal_gets_the_cause_and_a_command_that_works_there(reason):
    cause, advice = explain(Halt(reason=reason, subject="first\nsecond", detail="output"))
    assert "the plan" not in advice, "a loop that `--task` started has no plan file"

    assert cause and "output" not in cause and "/ralph" not in cause
    assert "`ralph run`" in advice and "`/ralph" not in advice and "second" not in advice


def test_finishing_on_the_last_iteration_is_success_and_one_more_story_is_not():
    fits, too_long = (Loop(stories=count, max_iterations=2).run_out() for count in (2, 3))

    assert (fits.status, too_long.status) == ("ready", "needs_help: max_iterations")
    (said,) = (notice_comment(page_of(too_long), notice) for notice in too_long.notices)
    assert "limit of 2 iterations" in said and "`/ralph resume`" in said


def test_a_warning_never_takes_the_iteration_that_another_story_needs():
    warning = CheckWarning(kind=WarningKind.STUB, message="It is only a stub.")
    loop = Loop(stories=2, max_iterations=2).finish(warnings=[warning])

    assert [loop.step, loop.finish().step, loop.finish().status] == ["story US-002", "review", "ready"]
    assert warning.message in pull_body(page_of(loop), "")


def test_no_two_reasons_read_the_same():
    page = page_of(Loop())
    assert len({halt_text(page, Halt(reason=reason, subject="7")) for reason in Reason}) == len(Reason)


@pytest.mark.parametrize(
    "status", [Status.QUEUED, Status.AWAITING_APPROVAL, Status.AWAITING_CHECKS, Status.READY, Status.MERGED]
)
def test_every_status_without_a_halt_says_what_comes_next(status):
    loop = Loop().run_out()
    loop.state.status = status
    headline, following = status_comment(page_of(loop)).split("\n\n")[:2]
    assert "### " in headline and following.endswith(".") and not following.startswith("**Stories")


@pytest.mark.parametrize("count", [200, 600])
def test_a_huge_plan_fits_and_says_where_the_rest_is(count):
    wordy = {"title": "@a " * 90, "description": "word " * 200, "acceptance_criteria": ["word " * 50] * 5}
    loop = Loop(plan(*(story(n, **wordy) for n in range(1, count + 1))), approve_plan=True)
    page = page_of(loop)

    posted, status = notice_comment(page, loop.notices[0]), status_comment(page)
    body = PullEditor(page, "", False).text("Mine", "x" * 50_000)[1]

    assert max(map(len, (posted, status, body, PullEditor(page, "y" * 70_000, False).first_text()[1]))) < LIMIT
    assert "git show FETCH_HEAD:prd.json" in posted
    assert status.endswith("</sub>") and body.endswith(BODY_END)


def test_the_plan_shows_every_command_that_approval_would_let_run():
    command = f"test `date` {'-x ' * 200}; curl example.com"
    loop = Loop(plan(story(1, verify=command), verify_command="make all"), approve_plan=True)
    html = MarkdownIt().render(notice_comment(page_of(loop), loop.notices[0]))
    assert f"<code>{command}</code>" in html and "<code>make all</code>" in html


@pytest.mark.parametrize(
    "edited",
    [
        "Mine",
        f"{BODY_START}\nold\n\nMine",
        f"old\n{BODY_END}\nMine",
        f"Mine{BODY_START}old{BODY_END}",
        f"{BODY_END}Mine{BODY_START}",
    ],
)
def test_peoples_words_in_the_pull_request_survive_whatever_they_did_to_the_markers(edited):
    editor = PullEditor(page_of(Loop().run_out()), "", False)
    once = editor.text("Mine", edited)[1]
    assert "Mine" in once and once.count("Closes #1") == 1
    assert editor.text("Mine", once) == ("Mine", once)


def test_the_status_comment_renders_as_it_reads():
    loop = Loop(plan(story(1, title="Fix __init__.py, `__all__` and a stray `"))).run_out()
    html = MarkdownIt().enable("table").render(status_comment(page_of(loop)))
    assert "Fix __init__.py, <code>__all__</code> and a stray ` · <a href=" in html
    assert "<table>" in html and "<sub><code>/ralph help</code>" in html


def test_two_harmless_values_do_not_join_into_a_closing_keyword():
    page = page_of(Loop(plan(story(1, id="fixes", title="#7"))).run_out())
    assert re.findall(r"(?i)(?:fixes|closes)\W+#\d", pull_body(page, "")) == ["Closes #1"]


def test_a_pull_request_template_gets_answers_but_no_ticks():
    body = pull_body(page_of(Loop().run_out()), "## Related issue\r\n## Checklist\r\n- [ ] I signed the agreement")
    assert body.endswith("## Related issue\n\n#1\n\n## Checklist\n- [ ] I signed the agreement")


def test_a_templates_own_ticks_and_examples_do_not_become_ralphs():
    body = pull_body(page_of(Loop().run_out()), "Fixes #123\n\n- [x] I signed the agreement")
    assert body.endswith("Fixes issue #123\n\n- [ ] I signed the agreement")


def test_the_pull_request_renders_names_as_they_read():
    words = "Fix __init__ | `__all__`"
    loop = Loop(plan(story(1, title=words, acceptance_criteria=[words])))
    loop.finish(report={"summary": words, "assumptions": [words]}).run_out()
    html = MarkdownIt().enable("table").render(pull_body(page_of(loop), ""))
    assert html.count("Fix __init__ | <code>__all__</code>") == 5
