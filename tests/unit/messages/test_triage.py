"""What people read of a pull request without opening it, and what they are spared."""

import re
import tomllib
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from ralph_bot.config import Config
from ralph_bot.loop.model.facts import OtherPull
from ralph_bot.loop.model.pull_text import PullSize
from ralph_bot.loop.model.report import CriterionTests, Report, ReviewVerdict
from ralph_bot.loop.model.result import CheckWarning, Fault, Proof, Usage, WarningKind
from ralph_bot.loop.model.status import Halt, Reason
from ralph_bot.loop.report.overview import OpenLoop, build_overview
from ralph_bot.loop.report.totals import PullFacts
from ralph_bot.plan.story import ProposedGates
from ralph_bot.text.messages.comments import notice_comment, status_comment
from ralph_bot.text.messages.commits import CommitStyle
from ralph_bot.text.messages.pull import pull_body
from ralph_bot.text.messages.pull_edits import PullEditor
from ralph_bot.text.messages.report import describe, report_text
from ralph_bot.text.messages.view import LoopView
from ralph_bot.text.terminal.messages import totals
from ralph_bot.text.terminal.report import as_document, as_text
from ralph_bot.text.terminal.status import status_on_github
from tests.rig.engine import START, Loop, plan, story

PROVEN = Proof(
    verdict="proven",
    command="pytest",
    tests=["test_negative_numbers", "test_teens", "test_zero"],
    test_count=3,
    before="Traceback (most recent call last):\nAssertionError",
    criteria=[CriterionTests(criterion=1, tests=["test_teens"])],
)
NO_OP = Proof(verdict="passes_either_way", command="pytest", detail="The command passes without the change too.")
STUB = CheckWarning(kind=WarningKind.STUB, message="`ordinal` is only a stub.")
PAID = Usage(agent="claude", model="big", cost_usd=0.25)


def page(loop):
    return LoopView(loop.state, loop.config, "https://example.com/o/r", 2)


def ready_notice(loop):
    return notice_comment(page(loop), [notice for notice in loop.notices if notice.topic == "ready"][-1])


def ready(issue, added, **result):
    loop = Loop(facts={"issue": issue}).finish(usage=PAID, **result)
    loop.see(pull=replace(loop.facts.pull, size=PullSize(head=loop.state.head, files=2, added=added, removed=1)))
    return loop.finish(usage=PAID)


def overview(*loops):
    pulls = {loop.state.target.branch: [PullFacts(loop.state.issue + 10, "open", START, None, False)] for loop in loops}
    return build_overview([loop.state for loop in loops], {}, pulls, None)


@pytest.mark.parametrize(
    ("result", "line"),
    [
        ({"proof": PROVEN}, "proven · no warnings · +12 -1 in 2 files · cost $0.50"),
        ({"proof": NO_OP, "warnings": [STUB]}, "passes either way · 2 warnings · +12 -1 in 2 files · cost $0.50"),
    ],
)
def test_the_notification_the_status_and_the_report_tell_a_fix_from_a_flagged_no_op(result, line):
    loop = ready(1, 12, **result)
    status = status_on_github(loop.state, "o/r", "https://example.com/o/r", {})

    for text in (ready_notice(loop), status.text(False, False), report_text(overview(loop)), as_text(overview(loop))):
        assert line in text
    assert (STUB.message in ready_notice(loop)) == ("warnings" in result)
    for document in (status.document(False), as_document(overview(loop), "o/r", "")["ready"][0]):
        assert (document["verdict"], document["cost_usd"]) == (result["proof"].verdict, 0.5)
        assert document["size"] == {"files": 2, "added": 12, "removed": 1}


def test_mixed_verdicts_are_counted_and_an_outdated_size_is_not_shown():
    assert "1 proven, 1 no proof · " in ready_notice(Loop(stories=2).finish().finish(proof=PROVEN).run_out())

    loop = ready(1, 12, proof=PROVEN)
    loop.say("/ralph Rename it.")
    assert "+12" not in page(loop.finish()).triage.text


def test_the_report_lists_the_safest_to_merge_first():
    warned, large = ready(2, 1, proof=PROVEN, warnings=[STUB]), ready(4, 900, proof=PROVEN)
    found = overview(ready(1, 1, proof=NO_OP), warned, ready(3, 1), large, ready(5, 9, proof=PROVEN))

    assert [entry["issue"] for entry in as_document(found, "o/r", "")["ready"]] == [5, 4, 3, 2, 1]
    assert (
        re.findall(r"(?m)^- #(\d)", report_text(found)) == re.findall(r"(?m)^  #(\d)", as_text(found)) == list("54321")
    )


def test_commits_that_are_not_listed_are_counted():
    loop = Loop(max_iterations=30)
    for _ in range(18):
        loop.finish(report={"outcome": "more"})
    body = pull_body(page(loop.run_out()), "")
    assert re.search(r"\| (\[[^|]+\), ){3}\[[^|,]+\) and 15 more \|", body)


def test_an_adopted_pull_request_has_no_count_of_stories():
    loop = Loop(facts={"other_pull": OtherPull("bump", "main", "theirs"), "branch": "bump", "branch_head": "theirs"})
    assert loop.state.is_adopted and "stories" not in totals(loop.state) + status_comment(page(loop)).lower()


@pytest.mark.parametrize("reason", Reason)
def test_the_report_words_every_halt(reason):
    loop = Loop()
    loop.state.stop(Halt(reason=reason, subject="merge"))
    assert "_" not in re.sub("`.*?`", "", describe(OpenLoop(loop.state, None)))


@pytest.mark.parametrize(
    ("reason", "words"),
    [(Reason.STEP_FAILED, "The merge step failed three times"), (Reason.RED_ON_BASE, "Checks fail on the base too")],
)
def test_the_report_gives_the_cause_of_a_halt(reason, words):
    loop = Loop()
    loop.state.stop(Halt(reason=reason, subject="merge"))
    assert f"needs help. {words}" in as_text(overview(loop))


def test_the_ledger_words_a_fault():
    assert "| failed: no change |" in status_comment(page(Loop().fail(Fault.NO_CHANGE)))


def test_a_commits_subject_is_cut_between_words_and_has_no_invisible_character():
    loop = Loop(plan(story(1, title="Cache @property values " + "internationalisation " * 9)))
    summary = "Like `@cached` and @bob, <T> /ralph ![x].\n\nCo-authored-by: Eve <eve@example.com>"
    message = CommitStyle(loop.config, False, "").for_step(loop.state, loop.ticket, Report(summary=summary))

    assert message.startswith(f"US-001: Cache `@property` values{' internationalisation' * 3}…\n")
    assert "Like `@cached` and `@bob`, <T>" in message and '"Co-authored-by": Eve <eve@example.com>' in message
    assert message.replace("\n", "").isprintable()


def test_after_a_conflict_the_notice_says_what_ralph_did():
    loop = Loop().run_out()
    loop.see(pull=replace(loop.facts.pull, conflicts=True), base_head="moved")
    loop.fail(Fault.CONFLICT, has_patch=False, conflicts=["file"])
    loop.finish(report={"summary": "Kept both flags."}).run_out()

    said = ready_notice(loop)
    assert "is ready for review again." in said and "stories pass" not in said
    assert re.search(r"Ralph merged `main` and had an agent resolve .*\. The agent says: Kept both flags\.", said)


def test_the_planners_gates_that_passed_are_offered_as_configuration():
    command = 'pytest -k "not @slow" \\\n  é'
    proposed = ProposedGates(setup="uv sync", gates={"test": command, "never ran": "true"})
    said = ready_notice(Loop(plan(story(1), proposed=proposed)).run_out())

    (block,) = (token.content for token in MarkdownIt().parse(said) if token.info == "toml")
    config = Config.model_validate(tomllib.loads(f"{block}review = false\n"))
    assert (config.setup, {name: gate.cmd for name, gate in config.quality_gates.items()}) == (
        "uv sync",
        {"test": command},
    )
    assert "toml" not in ready_notice(Loop(plan(story(1), proposed=proposed), quality_gates={"test": "make"}).run_out())


def test_nothing_is_said_that_needs_no_reading():
    assert "Budget" not in status_comment(page(Loop()))
    assert "may not be enough" in status_comment(page(Loop(stories=3, max_iterations=2)))

    loop = ready(1, 12)
    body, report = pull_body(page(loop), ""), report_text(overview(loop))

    assert not re.search("gateway|Needs your attention|Ledger|verdicts mean", body)
    assert "Ledger" in status_comment(page(loop)) and "verdicts mean" in pull_body(page(ready(1, 1, proof=PROVEN)), "")
    assert re.findall("### (.*)", report) == ["Ready for review (1)", "Totals"] and "|  | big |\n" in report


@pytest.mark.parametrize("review", [True, False])
@pytest.mark.parametrize("stories", [1, 3])
def test_an_ordinary_pull_request_has_at_most_150_visible_words(stories, review):
    """The agents write more than they are asked to."""
    wordy = "The suffix now comes from the absolute value, so that negative numbers read as people expect. " * 7
    titled = (story(number, title="Fix ordinals of negative numbers") for number in range(1, stories + 1))
    loop = Loop(plan(*titled), review=review)
    for _ in range(stories):
        loop.finish(proof=PROVEN, usage=PAID, report={"summary": wordy, "decisions": [wordy], "assumptions": [wordy]})
    loop.finish(**{"verdict": ReviewVerdict(summary=wordy, unmet=[])} if review else {})

    html = MarkdownIt().enable("table").render(PullEditor(page(loop), "", False).first_text()[1])
    visible = re.sub(r"(?s)</summary>.*?</details>|<.*?>", " ", html)

    assert loop.status == "ready" and "Closes #1" in visible and "Traceback" in html and "Traceback" not in visible
    assert len([word for word in visible.split() if re.search(r"\w", word)]) <= 150, visible
