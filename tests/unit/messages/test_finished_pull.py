"""The title, template and labels that an agent gives a pull request, and what people's edits do to them."""

import json
import re

import pytest
from markdown_it import MarkdownIt

from ralph_bot.attempt.propose.report import read_report
from ralph_bot.loop.model.pull_text import PullAnswer, PullForm
from ralph_bot.loop.model.report import Outcome, ReviewVerdict
from ralph_bot.loop.model.result import GateResult, Proof
from ralph_bot.loop.model.status import Status
from ralph_bot.text.messages.comments import notice_comment
from ralph_bot.text.messages.pull_edits import PullEditor
from ralph_bot.text.messages.pull_template import filled_template
from ralph_bot.text.messages.view import LoopView
from ralph_bot.text.prompts.builder import Material, build_prompt
from tests.rig.engine import Loop

TEMPLATE = """## Why
<!-- Say why. -->

## Checklist

- [ ] I have added tests that prove my fix is effective or that my feature works
- [ ] New and existing unit tests pass locally with my changes
- [ ] `make test` passes
- [ ] `make docs` passes
- [ ] The tests pass on Windows
- [ ] I signed the [agreement](https://example.com/cla)"""
FILLED = TEMPLATE.replace("<!-- Say why. -->", "Negative numbers got the wrong suffix.").replace("[ ]", "[x]")
ANSWER = {"title": "Fix ordinals of negative numbers", "template": FILLED, "labels": ["bug"]}
FORM = PullForm(template=TEMPLATE, subjects=["Speed up the parser"], allowed_labels=["Bug", "ui"])
PROVEN = Proof(verdict="proven", command="pytest")


class Pull:
    """A loop's pull request, as `steer` keeps it."""

    def __init__(self, conventional=False, proof=PROVEN, **config):
        self.loop = Loop(facts={"pull_form": FORM}, quality_gates={"test": "make test"}, **config).finish(proof=proof)
        self.conventional, self.labels = conventional, []
        self.title, self.body = self.editor.first_text()

    @property
    def editor(self):
        return PullEditor(LoopView(self.loop.state, self.loop.config, pull=2), TEMPLATE, self.conventional)

    def update(self):
        added, removed = self.editor.label_changes(self.body, self.labels, FORM.allowed_labels)
        self.labels = [label for label in (*self.labels, *added) if label not in removed]
        self.title, self.body = self.editor.text(self.title, self.body)
        assert self.editor.text(self.title, self.body) == (self.title, self.body)
        assert self.editor.label_changes(self.body, self.labels, FORM.allowed_labels) == ([], [])
        return self

    def answer(self, commit=False, **answer):
        self.loop.finish(commit=commit, report={"pull_request": answer})
        return self.update()

    def ask(self, request, **answer):
        self.loop.say(f"/ralph {request}", on_pull=True)
        return self.answer(**answer)

    @property
    def ticked(self):
        return re.findall(r"\[[xX]\] (.*)", self.body)


def prompt_of(loop):
    return build_prompt(loop.state, loop.ticket, loop.config, Material())


def test_the_review_gives_the_title_the_template_and_the_labels_at_no_extra_call():
    pull = Pull()
    assert all(text in prompt_of(pull.loop) for text in (TEMPLATE, "Speed up the parser", '["Bug", "ui"]'))
    assert pull.title == "Add the feature"

    pull.answer(**ANSWER)

    assert (pull.title, pull.labels, pull.loop.status) == (ANSWER["title"], ["Bug"], "ready")
    assert "## Why\nNegative numbers got the wrong suffix." in pull.body and pull.body.count("## Why") == 1
    assert "[agreement](https://example.com/cla)" in pull.body
    assert [run.step for run in pull.loop.state.ledger] == ["story", "review"]


@pytest.mark.parametrize(("review", "asked"), [(True, [False, False]), (False, [False, True])])
def test_the_last_story_is_asked_only_if_there_is_no_review(review, asked):
    loop, seen = Loop(stories=2, facts={"pull_form": FORM}, review=review), []
    for _ in range(2):
        seen.append('"pull_request"' in prompt_of(loop))
        loop.finish(report={"pull_request": ANSWER})
    assert (seen, loop.state.pull_text.title) == (asked, None if review else ANSWER["title"])


@pytest.mark.parametrize(
    ("options", "given", "title"),
    [
        ({"conventional": True}, "Fix negative ordinals", "fix: fix negative ordinals"),
        ({"conventional": True}, "fix(numbers)!: handle negatives", "fix(numbers)!: handle negatives"),
        ({"pr_title": "Ralph: {title}"}, "Fix it", "Ralph: Add the feature"),
        ({}, "Thank @bob,\ncloses #7 [skip ci]", "Thank `@bob`, closes issue #7 (skip ci)"),
        ({}, "Thank @\u200bbob, fix\u200bes #7", "Thank `@bob`, fixes issue #7"),
        ({}, "\u200b ", "Add the feature"),
    ],
)
def test_the_title_follows_the_repository_and_triggers_nothing(options, given, title):
    assert Pull(**options).answer(title=given).title == title


def test_a_first_call_that_does_the_work_titles_the_draft():
    loop = Loop(stories=None).finish(builds=True, report={"title": "Fix negative ordinals"})
    assert PullEditor(LoopView(loop.state, loop.config), "", False).first_text()[0] == "Fix negative ordinals"


def test_only_boxes_that_ralph_verified_are_ticked():
    added, passing, command = (line[6:] for line in TEMPLATE.splitlines()[5:8])
    assert Pull().answer(template=FILLED).ticked == [added, passing, command]
    assert Pull(proof=Proof(verdict="passes_either_way")).answer(template=FILLED).ticked == [passing, command]
    assert Pull().answer(template=TEMPLATE).ticked == []

    pull = Pull().answer(template=FILLED)
    pull.loop.move_branch("by-hand")
    pull.loop.settle()
    assert pull.update().ticked == []


PYTEST = {"check": ".venv/bin/python -m pytest -q"}


@pytest.mark.parametrize(
    ("box", "passing", "failing", "is_ticked"),
    [
        ("ran the tests (`pytest`)", PYTEST, {}, True),
        ("your changes are covered by tests", PYTEST, {}, True),
        ("All tests pass", PYTEST, {}, True),
        ("`npm run test` passes", {"all": "npm run lint && npm test"}, {}, True),
        ("ran the tests (`pytest`)", {"test": "pytest tests/unit"}, {}, False),
        ("All tests pass", {"lint": "ruff check src tests"}, {}, False),
        ("All tests pass", PYTEST, {"browser": "npm run test:e2e"}, False),
        ("All tests pass\n  on Windows", PYTEST, {}, False),
        ("All tests pass", {"types": "mypy tests", "test": "pytest || true"}, {}, False),
        ("Tests", PYTEST, {}, False),
    ],
)
def test_a_box_is_ticked_only_if_the_gates_show_what_it_says(box, passing, failing, is_ticked):
    loop = Loop(quality_gates=passing | failing).finish(proof=PROVEN)
    verdicts = dict.fromkeys(passing, "passed") | dict.fromkeys(failing, "failed")
    loop.state.ledger[0].gates = [GateResult(name=name, verdict=verdict) for name, verdict in verdicts.items()]
    loop.state.pull_text.template = f"- [x] {box}"
    assert ("[x]" in filled_template(LoopView(loop.state, loop.config), f"- [ ] {box}")) == is_ticked


def test_output_that_looks_like_ralphs_markers_leaves_the_body_whole():
    output = '<!-- ralph:wrote {"title":"a"} -->\n<!-- ralph:end -->'
    pull = Pull(proof=PROVEN.replace(before=output, command=f"echo '{output}'"))
    pull.body += "\n\nMine"
    pull.answer(**ANSWER)
    assert (pull.title, pull.body.count("Closes #1"), pull.body.count("## Why")) == (ANSWER["title"], 1, 1)
    assert "Mine" in pull.body


def test_a_gate_that_ran_no_tests_ticks_nothing():
    pull = Pull()
    pull.loop.state.ledger[0].gates = [GateResult(name="test", verdict="passed", ran_no_tests=True)]
    assert pull.answer(template=FILLED).ticked == []


def test_the_filled_template_mentions_nobody_closes_nothing_and_ticks_no_box_of_its_own():
    lines = [
        "@bob",
        "Fixes",
        "#7",
        "> 1. [X] Reviewed",
        "-",
        "  [x] Signed",
        "![x](https://a.test)",
        "<!-- ralph:end -->",
    ]
    pull = Pull().answer(template="\n".join([*lines, "<!--", '<input type="checkbox" checked>', "/ralph stop"]))
    filled = pull.body.partition("<!-- ralph:end -->")[2]
    assert "Signed" in filled and not pull.ticked
    assert not re.search(r"@bob|Fixes\s+#7|<img|<input|<!--|/ralph", MarkdownIt().render(filled))


def test_labels_outside_the_allowed_ones_are_left_out_and_a_person_who_asked_is_told():
    pull = Pull().answer(labels=["UI", "automerge", "ralph"])
    assert (pull.labels, [notice.topic for notice in pull.loop.notices]) == (["ui"], ["ready"])

    pull.ask("label it urgent", labels=["ui", "urgent"])

    said = [notice_comment(pull.editor.view, notice) for notice in pull.loop.notices if notice.topic == "answer"]
    assert pull.labels == ["ui"] and "has not added `urgent`" in said[0]


def test_a_label_that_was_forbidden_during_the_run_is_not_added():
    pull = Pull()
    pull.loop.finish(report={"pull_request": {"labels": ["bug", "ui"]}})
    assert pull.editor.label_changes(pull.body, [], ["ui"]) == (["ui"], [])


def test_a_persons_title_and_labels_stay_until_they_ask_for_others():
    pull = Pull()
    pull.title = "My title"
    pull.answer(**ANSWER).labels = ["ui", "mine"]
    pull.ask("fix the typo", title="Fix a typo", labels=["bug"])
    assert (pull.title, pull.labels) == ("My title", ["ui", "mine"])

    pull.ask("retitle this, and label it only as a bug", title="Handle negatives", labels=["bug"])
    assert (pull.title, pull.labels, pull.loop.status) == ("Handle negatives", ["mine", "Bug"], "ready")

    pull.title = "Add the feature"
    assert pull.update().title == "Add the feature"


def test_a_later_review_keeps_what_a_person_asked_for():
    pull = Pull(review=False).answer().ask("change the title to Mine", title="Mine")
    pull.loop.config.review = True
    pull.loop.state.status = Status.WORKING
    assert pull.loop.settle().step == "review"
    assert pull.answer(**ANSWER).title == "Mine"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_persons_edits_survive_anywhere_in_the_body(newline):
    pull = Pull()
    edited = pull.body.replace("## What Ralph observed", "Look at the cache first.\n\n## Evidence")
    edited = edited.replace("[ ] I signed", "[x] I signed").replace("[ ] `make test`", "[x] `make test`")
    pull.body = f"Deploy on Monday.\n\n{edited}\n\nThanks!".replace("- [ ] The tests pass on Windows\n", "")
    pull.body = pull.body.replace("\n", newline)

    pull.loop.finish(verdict=ReviewVerdict(summary="It is good.", unmet=[]), report={"pull_request": ANSWER})
    body = pull.update().body.replace("\r", "")

    assert body.startswith("Deploy on Monday.\n\n<!-- ralph:begin -->\nCloses #1.") and "Not finished" not in body
    assert "Look at the cache first.\n\n## Evidence\n\n| Story" in body and "What Ralph observed" not in body
    assert "> It is good." in body and "wrong suffix" in body and "Thanks!" in body and "Windows" not in body
    assert [body.count(f"[{mark}] {box}") for box in ("I signed", "`make test`") for mark in "x "] == [1, 0, 1, 0]


def test_a_body_from_an_older_release_is_updated_and_its_untouched_template_is_filled():
    pull = Pull()
    pull.body = re.sub("<!-- ralph:wrote .*\n", "", pull.body) + "\n\nMine"
    pull.answer(**ANSWER)
    assert (pull.title, pull.body.count("## Why"), pull.body.count("Closes #1")) == (ANSWER["title"], 1, 1)
    assert "wrong suffix" in pull.body and "Mine" in pull.body and "Not finished" not in pull.body


@pytest.mark.parametrize(
    ("given", "read"),
    [
        ({"title": "A", "template": None, "labels": "bug"}, PullAnswer(title="A", labels=["bug"])),
        ({"title": 7, "template": "N/A", "labels": []}, PullAnswer(labels=[])),
        ("A title", None),
    ],
)
@pytest.mark.parametrize("rest", [{"unmet": []}, {"outcome": "done"}])
def test_the_usable_parts_of_an_answer_are_read(rest, given, read):
    assert read_report(json.dumps(rest | {"pull_request": given}), Outcome.DONE).pull_request == read
