"""What the report counts, from states that the rules made."""

from dataclasses import replace
from datetime import timedelta

import pytest
from inline_snapshot import snapshot

from ralph_bot.errors import BadInput
from ralph_bot.loop.model.result import Fault, Usage
from ralph_bot.loop.model.state import Origin
from ralph_bot.loop.model.target import MergedPull
from ralph_bot.loop.report.overview import build_overview, parse_since
from ralph_bot.loop.report.totals import PullFacts, pull_keys
from ralph_bot.text.commands import split_commands
from ralph_bot.text.messages.report import report_text, with_report
from ralph_bot.text.terminal.report import as_document, as_text
from tests.rig.engine import START, Loop
from tests.unit.loop.test_base_updates import waiting

DAY = timedelta(days=1)


def paid(cost, model="big"):
    return {"usage": Usage(agent="claude", model=model, cost_usd=cost)}


def loop_on(issue, **options):
    return Loop(facts={"issue": issue, **options.pop("facts", {})}, review=False, **options)


def pull(number, state="merged", at=START, human=False):
    return PullFacts(number, state, at, None if state == "open" else at + DAY, human)


def merged(loop):
    return loop.see(pull=replace(loop.facts.pull, state="merged"))


def overview_of(*loops, pulls=None, since=None):
    return build_overview([loop.state for loop in loops], {}, pulls or {}, since)


def document(*loops, **options):
    return as_document(overview_of(*loops, **options), "acme/app", "https://example.test/acme/app")


def test_it_lists_what_needs_a_person_first_and_then_the_totals_by_model():
    done = loop_on(1, stories=2).finish(**paid(1)).finish(**paid(2))
    done.say("Rename it.", requests_changes=True)
    merged(done.finish(**paid(0.5, "small")))
    ready = loop_on(3).finish(**paid(0.25, "small"))
    asking = loop_on(5).finish(commit=False, report={"outcome": "question", "question": "Which colour?"})
    limited = loop_on(6).fail(Fault.RATE_LIMIT, retry_at=START + timedelta(hours=1), agent_ran=False)
    blocked = loop_on(8, facts={"blocked_by": ("#7",)})
    pulls = {"ralph/issue-1": [pull(2)], "ralph/issue-3": [pull(4, "open"), pull(2, "closed", START - 9 * DAY)]}

    assert as_text(overview_of(done, ready, asking, limited, loop_on(7), blocked, pulls=pulls)) == snapshot("""\
Needs a person (1)
  #5 Add the feature: the agent asks: Which colour?

Ready for review (1)
  #3 Add the feature: ready (pull request #4) · no proof · no warnings · cost $0.25

Running (1)
  #7 Add the feature: working on story US-001

Queued (2)
  #6 Add the feature: paused until 2026-01-05 10:00 UTC. The model's provider reports a usage limit. No attempt was used.
  #8 Add the feature: blocked by #7

Totals                                                       All    big  scripted  small
Pull requests opened                                           2      1         0      1
Adopted                                                        0      0         0      0
Merged                                                         1      1         0      0
Merged with no human commit                                    1      1         0      0
Closed unmerged                                                0      0         0      0
Review rounds                                                  1      1         0      0
Median time to ready                                       2 min  2 min         -  1 min
Agent calls                                                    5      2         1      2
Cost                          at least $3.75 (unknown for 1 run)  $3.00   unknown  $0.75
Cost per merged pull request                      at least $3.75  $3.00         -      -\
""")  # noqa: E501


def test_an_unknown_cost_is_never_zero():
    loop = merged(loop_on(1).finish())
    options = {"pulls": {"ralph/issue-1": [pull(2)]}}
    report = document(loop, **options)

    assert (report["totals"]["cost_usd"], report["totals"]["cost_per_merged_usd"]) == (None, None)
    assert (report["totals"]["calls_with_unknown_cost"], report["merged_pull_requests"][0]["cost_usd"]) == (1, None)
    assert report["merged_pull_requests"][0]["calls_with_unknown_cost"] == 1
    assert "$" not in report_text(overview_of(loop, **options))
    assert "| at least $3.00 |" in report_text(overview_of(loop, loop_on(3).finish(**paid(3)), **options))


def test_closed_pull_requests_and_human_commits_are_counted():
    pulls = {"ralph/issue-1": [pull(5, human=True), pull(2, "closed")], "ralph/issue-3": [pull(4, human=None)]}
    totals = document(merged(loop_on(1).finish()), merged(loop_on(3).finish()), pulls=pulls)["totals"]

    assert [totals[key] for key in ("opened", "merged", "merged_without_human_commit", "closed_unmerged")] == [
        3,
        2,
        0,
        1,
    ]


def test_a_merge_that_no_steer_has_seen_is_not_listed_as_ready():
    report = document(loop_on(1).finish(), pulls={"ralph/issue-1": [pull(2)]})

    assert (report["ready"], report["totals"]["merged"]) == ([], 1)


def test_an_adopted_pull_request_was_not_opened_by_ralph():
    loop = loop_on(9).finish(**paid(1))
    loop.state.origin = Origin.ADOPTED
    loop.state.target.branch = "dependabot/pip/flask"
    totals = document(loop, pulls={9: [pull(9, at=START - DAY / 2)]})["totals"]

    assert pull_keys([loop.state]) == [9]
    assert (totals["opened"], totals["adopted"], totals["merged"], totals["cost_per_merged_usd"]) == (0, 1, 1, 1)


def test_work_on_a_fork_is_merged_once_through_ralphs_own_pull_request():
    loop = loop_on(9).finish()
    loop.state.origin, loop.state.target.fork_commit = Origin.FORK, "commit"
    totals = document(loop, pulls={9: [pull(9)], "ralph/issue-9": [pull(10, human=True)]})["totals"]

    assert (totals["opened"], totals["adopted"], totals["merged"]) == (1, 1, 1)


def test_a_follow_up_is_a_pull_request_of_its_own_with_its_own_cost():
    loop = loop_on(1).finish(**paid(1))
    loop.wait(3 * 86400).say("/ralph Also this.")
    state = loop.finish(**paid(4, "small")).state
    state.merged_pulls = [MergedPull(number=2, branch="ralph/issue-1", ledger_length=1)]
    state.target.branch = "ralph/issue-1-2"
    pulls = {"ralph/issue-1": [pull(2)], "ralph/issue-1-2": [pull(7, at=START + 3 * DAY)]}
    report, later = document(loop, pulls=pulls), document(loop, pulls=pulls, since=START + 2 * DAY)

    assert pull_keys([state]) == list(pulls)
    assert [(m["number"], m["model"], m["cost_usd"]) for m in report["merged_pull_requests"]] == [
        (2, "big", 1),
        (7, "small", 4),
    ]
    assert [report["totals"][key] for key in ("opened", "merged", "cost_usd")] == [2, 2, 5]
    assert [later["totals"][key] for key in ("opened", "merged", "cost_usd")] == [1, 1, 4]
    assert list(later["by_model"]) == ["small"]


def test_a_long_report_fits_a_comment_and_titles_trigger_nothing():
    loop = loop_on(1)
    loop.state.issue_text.title = "@everyone fixes #3 <!-- ralph:report --> " + "x" * 200
    overview = build_overview([loop.state] * 2000, {}, {}, None)
    body = with_report(with_report("Our own words.", overview, START), overview, START)

    assert body.startswith("Our own words.\n\n<!-- ralph:report -->\n") and body.count("### Running (2000)") == 1
    assert len(body) < 65_536 and "and 1900 more" in body
    assert "@everyone" not in body and "fixes #3" not in body


@pytest.mark.parametrize("text", ["2026-01-05T09:00", " 2026-01-05 09:00Z", "2026-01-05T10:00+01:00"])
def test_a_time_is_in_utc_unless_it_says_otherwise(text):
    assert parse_since(text) == START


@pytest.mark.parametrize("text", ["yesterday", "2026-02-30", "05/01/2026", "", "0001-01-01T00:00+05:00"])
def test_what_is_no_date_is_refused(text):
    with pytest.raises(BadInput, match="is not a date"):
        parse_since(text)


@pytest.mark.parametrize(
    ("words", "verb", "argument"),
    [
        ("Report, please", "report", ""),
        ("report --since 2026-01-05", "report", "2026-01-05"),
        ("reports", "suggest", "report"),
        ("forget lessons 3, 4 and #5.", "forget", "3, 4 and #5"),
        *((words, "say", words) for words in ("report the error to the user", "export", "forget it", "lessons page")),
    ],
)
def test_a_request_in_words_stays_a_request(words, verb, argument):
    ((command,), _) = split_commands(f"/ralph {words}")
    assert (command.verb, command.argument) == (verb, argument)


def test_conflicts_that_wait_for_another_pull_request_are_not_said_to_wait_for_a_slot():
    (queued,) = document(waiting())["queued"]
    assert queued["detail"] == "has conflicts, and waits until #1 is merged"


def test_an_issue_that_ended_with_no_pull_request_needs_a_person_until_it_is_closed():
    answered = loop_on(1).finish(commit=False, report={"outcome": "answer", "answer": "It exists."})
    offered = loop_on(2)
    offered.state.offers = {"abc": [".mcp.json"]}
    offered.say("/ralph skip US-001")
    offered.finish(commit=False)

    assert [loop["detail"] for loop in document(answered, offered)["needs_person"]] == [
        "the agent changed nothing, and answers: It exists.",
        "its whole change is a diff for you to apply",
    ]
    assert document(answered.see(issue_open=False))["needs_person"] == []
