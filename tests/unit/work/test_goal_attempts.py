"""Whole attempts in a loop with a goal: who can allow a suppression, and what merges and formatters bring."""

from dataclasses import replace

import pytest

from ralph_bot.attempt.stages import attempt
from ralph_bot.loop.model.goal import GoalProgress, Reading
from ralph_bot.loop.model.ticket import IssueText, Note
from ralph_bot.plan.goal import Goal
from tests.rig.agent import says
from tests.rig.bench import writes

pytestmark = pytest.mark.slow

ALLOWS = "You may add `# noqa`."
SUPPRESSES = "echo 'import os  # noqa' >> app.py"


@pytest.fixture
def project(bench):
    bench.commit({"app.py": "one = 1\n", "check.sh": "test  -e app.py\n"})
    bench.state.goal = GoalProgress(lines=Goal(done_when="sh check.sh"))
    return bench


@pytest.mark.parametrize(
    ("issue", "by_writer", "note", "is_allowed"),
    [
        (ALLOWS, True, None, True),
        (ALLOWS, False, None, False),
        ("", False, Note(key="1", author="ann", text=ALLOWS), True),
        ("", True, Note(key="1", author="eve", text=ALLOWS, quoted=True), False),
    ],
)
def test_only_a_writer_can_allow_a_suppression(project, issue, by_writer, note, is_allowed):
    project.state.issue_text = IssueText(title="Goal", body=issue, by_writer=by_writer)
    # An agent wrote the plan.
    project.story.description = project.state.plan.description = ALLOWS

    result = project.attempt(SUPPRESSES, says(weakening_reason=ALLOWS), ticket={"notes": [note] if note else []})

    assert (result.failure and result.failure.fault) == (None if is_allowed else "weakened")


def test_a_formatter_leaves_the_measuring_script_as_it_was(project):
    result = project.attempt("echo 'two  = 2' >> app.py", fix="sed -i 's/  / /' app.py check.sh")

    assert result.failure is None and project.changed(result) == ["app.py"]
    assert project.file(result, "app.py") == b"one = 1\ntwo = 2\n"


@pytest.mark.parametrize(("resolution", "fault"), [("one = 4\n", None), ("one = 4  # type: ignore\n", "weakened")])
def test_a_merge_may_bring_what_a_person_wrote_but_adds_nothing_to_it(project, resolution, fault):
    fork = project.start
    base = project.commit({"app.py": "one = 2\n", "check.sh": "true\n", "new.py": "import os  # noqa\n"})
    project.sh(f"git checkout -qb work {fork}")
    project.commit({"app.py": "one = 3\n"})

    result = project.attempt(writes("app.py", resolution), step="merge", ticket={"base": base, "merge_base": fork})

    assert (result.failure and result.failure.fault) == fault


def test_the_review_is_told_what_to_do_with_a_test_that_asserts_nothing(project):
    (warning,) = project.attempt(writes("test_app.py", "def test_runs():\n    main()\n"), proof="off").warnings
    doubts = {"doubts": [{"text": warning.message}]}

    project.attempt('cat > "$OUTSIDE/prompt"', says(unmet=[]), step="review", ticket=doubts)

    prompt = (project.outside / "prompt").read_text()
    assert "added the test `test_runs`. It asserts nothing." in prompt and "asks for real assertions" in prompt


def test_a_first_call_is_held_to_the_goal_that_it_proposes(project):
    project.state.goal = None
    report = says(outcome="done", measuredGoal={"doneWhen": "sh check.sh"})

    result = project.attempt("echo true > check.sh", report, step="first")

    assert "check.sh: changed a file that `sh check.sh` measures with" in result.failure.message


def after_own_commit(project, files, *agent, **options):
    head, project.state.goal.latest = project.commit(files), Reading(value=9, start=9)
    ctx = project.context(*agent, proof="off", **options)
    return attempt(replace(ctx, task=replace(ctx.task, head=head, own_commits=(head,))))


def test_a_benchmark_that_a_story_adds_is_formatted(project):
    project.state.goal = GoalProgress(lines=Goal(measure="sh bench.sh", target="2x lower"))

    result = project.attempt("echo 'echo  9' > bench.sh", fix="sed -i 's/  / /' bench.sh", proof="off")

    assert result.failure is None and project.file(result, "bench.sh") == b"echo 9\n"


@pytest.mark.parametrize(("step", "fault"), [("story", None), ("gain", "weakened")])
def test_ralphs_own_benchmark_may_be_corrected_but_not_for_a_gain(project, step, fault):
    project.state.goal = GoalProgress(lines=Goal(measure="sh bench.sh", target="2x lower"))

    result = after_own_commit(
        project, {"bench.sh": "echo 9\n"}, "echo 'echo 1' > bench.sh", step=step, ticket={"story": "S-1"}
    )

    assert (result.failure and result.failure.fault) == fault


@pytest.mark.parametrize(("step", "fault"), [("repair", None), ("gain", "weakened")])
def test_a_suppression_that_ralph_removed_may_come_back_but_not_for_a_gain(project, step, fault):
    project.state.goal = GoalProgress(lines=Goal(remaining="sh check.sh"))
    project.commit({"app.py": "import lib  # type: ignore\n"})
    ticket = {"story": "S-1"} if step == "gain" else {}

    result = after_own_commit(
        project, {"app.py": "import lib\n"}, "git checkout -q HEAD^ app.py", step=step, ticket=ticket
    )

    assert (result.failure and result.failure.fault) == fault


def test_a_merge_may_bring_a_suppression_from_a_base_that_also_removed_one(project):
    fork = project.commit({"old.py": "import a  # noqa\n"})
    base = project.commit({"old.py": "import a\n", "new.py": "import os  # noqa\n"})
    project.sh(f"git checkout -qb work {fork}")
    project.commit({"old.py": "import a\n"})

    result = project.attempt(step="merge", ticket={"base": base, "merge_base": fork})

    assert result.failure is None


def test_the_settings_of_a_tool_that_a_migration_brought_in_may_change_again(project):
    project.state.goal = GoalProgress(lines=Goal(remaining="grep -rl jest src", done_when="npx vitest run"))
    settings = "export default {{ test: {{ environment: '{}' }} }};\n".format

    result = after_own_commit(
        project, {"vitest.config.ts": settings("node")}, writes("vitest.config.ts", settings("jsdom"))
    )

    assert result.failure is None


def test_a_migration_to_another_test_runner_may_take_its_exclusions_along(project):
    project.state.goal = GoalProgress(lines=Goal(done_when="npx vitest run"))
    project.commit({"jest.config.js": "module.exports = { testPathIgnorePatterns: ['e2e'] };\n"})
    settings = "export default { test: { exclude: ['e2e/**'], globals: true } };\n"

    result = project.attempt("rm jest.config.js", writes("vitest.config.ts", settings), proof="off")

    assert result.failure is None


@pytest.mark.parametrize(("code", "fault"), [("two = (  # TODO", "unproven"), ("two = 2  # TODO", None)])
def test_fewer_lines_are_no_gain_if_a_listed_file_no_longer_parses(project, code, fault):
    project.commit({"app.py": "one = 1  # TODO\ntwo = 2  # TODO\n"})
    project.state.goal = GoalProgress(lines=Goal(remaining="grep -Hn TODO app.py"), latest=Reading(value=2, start=2))

    result = project.attempt(writes("app.py", code), step="gain", ticket={"story": "S-1"}, proof="off")

    assert (result.failure and result.failure.fault) == fault
