"""Blockers and task lists, as people type them."""

import pytest

from ralph_bot.github.relations import relations_in
from tests.rig.growth import grows_linearly
from tests.unit.github.test_references import ADDRESS

HERE = ADDRESS.url


@pytest.mark.parametrize(
    ("text", "blockers"),
    [
        ("Blocked by #5", "#5"),
        ("Add it.\r\n\r\nblocked by: #5.\r\n", "#5"),
        ("BLOCKED-BY #5, #6 and #7", "#5 #6 #7"),
        ("**Blocked by:** #5, **#6**", "#5 #6"),
        ("- _Blocked by_ GH-5", "#5"),
        ("> [!NOTE]\n> ⛔ Blocked\u00a0by\u00a0#5", "#5"),
        ("This is part of #3, and is blocked by #5 (the schema) and PR #6.", "#5 #6"),
        ("Part of #3, blocked by #5", "#5"),
        ("#3 added the API. Blocked by #5", "#5"),
        ("Blocked by the migration in #5", "#5"),
        ("Blocked by: the new schema (#5)", "#5"),
        ("Depends on #5\n\n## Depends on\n\n- #6", ""),
        ("Blocked by #5, blocks #9", "#5"),
        ("Blocked by #5 (see #9)", "#5"),
        (f"Blocked by {HERE}/issues/5 and {HERE}/pull/6/files.", "#5 #6"),
        (f"Blocked by [the schema]({HERE}/issues/5), [#6]({HERE}/issues/6)", "#5 #6"),
        (f"Blocked by {ADDRESS.repo.upper()}#5 and other/my_lib#6", "#5 other/my_lib#6"),
        ("## Blocked by\n\n- #5 The schema\n- [ ] #6\n- [x] #7\n\n## Related\n\n- #9", "#5 #6"),
        ("## Blocked by\n\n- Blocked by #5", "#5"),
        ("Blocked by:\n#5\n\nSee also:\n#9", "#5"),
        ("## Blocked by\n\nNone - can start now\n\n#9 is similar", ""),
        ("Blocked by nothing but see #9", ""),
        ("Requests are blocked by the proxy. See #9", ""),
        ("Not blocked by #5. No longer blocked by #6. It was blocked by #7, and isn't blocked by #8", ""),
        ("~~Blocked by #5~~ Unblocked by #6", ""),
        ("Blocked by ~~#5~~ #6", "#6"),
        ("`Blocked by #5`\n\n```\nBlocked by #6\n```", ""),
        ("#9 is blocked by #5", ""),
        ("Blocked by ../..#5. Blocked by acme/..#6", ""),
        ("Blocked by #5\n\n- [ ] #5\n- [ ] #6", ""),
    ],
)
def test_the_blockers_of_the_issue_itself(text, blockers):
    assert " ".join(relations_in(text, ADDRESS).own_blockers) == blockers


@pytest.mark.parametrize(
    ("item", "listed"),
    [
        *((item, {"#12": False}) for item in ("- [ ] #12", "* [ ] **#12** Log in", "1. [ ] #12: log in, like #9")),
        *((f"- [ ] {text}", {"#12": False}) for text in ("Log in (#12)", "Log in: #12", "Add login #12.")),
        ("- [ ] Add login #12, depends on #11", {"#12": False}),
        (f"- Back end\n  - [ ] [Log in]({HERE}/issues/12)", {"#12": False}),
        ("- [X] #12\n- [ ] other/lib#3", {"#12": True, "other/lib#3": False}),
        *((item, {}) for item in ("- #12", "- [ ] Add tests for #12", "- [ ] Log in (see #12)", "[ ] #12")),
        *((item, {}) for item in ("- [ ] Log in (blocked by #12)", "Blocked by:\n- [ ] #12", "```\n- [ ] #12\n```")),
    ],
)
def test_the_issues_on_a_task_list(item, listed):
    assert relations_in(item, ADDRESS).listed == listed


@pytest.mark.parametrize(
    "text",
    [
        "- [ ] #12 (blocked by #11)",
        "- [ ] Log in #12, depends on #11",
        "- [ ] #12\n  - Blocked by #11\n- [ ] #13",
        "#12 depends on #11.",
        "| Issue | Order |\n|---|---|\n| #12 | blocked by #11 |",
    ],
)
def test_an_epic_can_say_what_blocks_a_child(text):
    assert relations_in(text, ADDRESS, in_epic=True).blockers == {"#12": ["#11"]}


@pytest.mark.parametrize("text", ["Depends on #5", "## Depends upon\n\n- [ ] #5"])
def test_a_child_of_an_epic_also_waits_for_what_it_depends_on(text):
    assert relations_in(text, ADDRESS, in_epic=True).own_blockers == ["#5"]


@pytest.mark.parametrize("unit", ["blocked by ", "#1, ", "a/", "- ", "_", "~~", "blocked by #1 ("])
@grows_linearly(4000)
def test_a_long_line_is_read_in_linear_time(unit, size):
    assert "#2" in relations_in(f"- [ ] x {unit * size} #1\n- [ ] #2", ADDRESS).listed
