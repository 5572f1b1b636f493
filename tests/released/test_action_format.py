"""A repository pins its action, so the action and the server can be different releases."""

import pytest

from ralph_bot.loop.model.state import FORMAT
from ralph_bot.onboarding.init.workflows import WorkflowSettings, render_workflows
from ralph_bot.onboarding.source import ActionSource
from ralph_bot.server.action_format import action_format
from tests.rig import ROOT
from tests.rig.checkout import SOURCE, Checkout
from tests.rig.github import GATE, ONE_STORY
from tests.rig.server import by_webhook, errors, wait_for
from tests.rig.stored import restore

MAIN = ".github/workflows/ralph.yml"


def workflow(**settings):
    settings = WorkflowSettings(ActionSource.parse(SOURCE), token_url="https://ralph.example.com/token", **settings)
    return render_workflows(settings)["ralph.yml"]


def refs(github):
    return github.repo.storage.git("for-each-ref", "refs/ralph", "refs/heads/ralph")


def test_init_records_the_format_only_when_it_sets_the_pin(tmp_path, zygote):
    checkout = Checkout(tmp_path / "app", zygote, {MAIN: workflow(state_format=None), ".ralph/config.toml": GATE})
    # No installed copy of Ralph has its commit on this host, so without --source the pin stays.
    checkout.git("remote", "add", "origin", "https://git.example.com/acme/app.git")

    def format_after(*arguments):
        ran = checkout.run("--yes", *arguments)
        assert (ran.code, "the version stays" in ran.output) == (0, not arguments), ran.output
        return action_format(checkout.files[MAIN].encode())

    assert [format_after(), format_after("--source", SOURCE), format_after()] == [0, FORMAT, FORMAT]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_format_is_found_however_the_file_was_saved(encoding):
    edited = workflow().replace(f"state-format: {FORMAT}", f"state-format: '{FORMAT}'").replace("\n", "\r\n")

    assert action_format(edited.encode(encoding)) == FORMAT


@pytest.mark.parametrize("text", [b"", b"\xff", b"jobs: [", b"jobs: 1", b"jobs: {steer: {steps: [1, {with: 2}]}}"])
def test_a_broken_workflow_has_no_format(text):
    assert action_format(text) == 0


@pytest.mark.parametrize(
    ("text", "step"),
    [(workflow(state_format=FORMAT + 1), "Upgrade the server"), (None, "is missing. Install the server's release")],
    ids=["newer", "missing"],
)
def test_the_server_starts_no_loop_for_an_action_of_another_format(github, request, text, step):
    deployment = by_webhook(github, request)
    github.push({MAIN: text})

    issue = github.open_issue(ONE_STORY)
    wait_for(lambda: issue.notices and deployment.is_idle)

    assert step in issue.hear() and (refs(github), github.repo.runs) == ("", [])


def test_the_server_migrates_a_loop_only_after_the_action_has_been_upgraded(github, agent, request):
    issue = restore(github, ROOT / "tests/released/format-2/ready")
    github.delivers_events = False
    github.push({MAIN: workflow(state_format=None)})
    before, runs = refs(github), len(github.repo.runs)
    deployment = by_webhook(github, request)

    issue.comment("/ralph add a changelog entry")
    wait_for(lambda: deployment.is_idle)

    assert (refs(github), len(github.repo.runs)) == (before, runs)
    assert issue.hear().count("run `ralph init --server URL`") == 1
    assert {entry["message"] for entry in errors(deployment.server)} == {"repository refused"}

    github.push({MAIN: workflow()})
    issue.comment("Thanks!")
    wait_for(lambda: len(issue.commits) == 3 and "ralph:ready" in issue.raw.labels, github.run_next)
    wait_for(lambda: deployment.is_idle)

    assert (agent.calls, issue.state.format) == (["feedback"], FORMAT) and "is ready for review" in issue.hear()
