"""The README's sample is a status comment as the product writes it."""

from ralph_bot.config.load import load_config
from ralph_bot.messages.comments import status_text
from ralph_bot.messages.view import LoopView
from tests.rig import ROOT

README = ROOT / "README.md"
BEGIN, END = "<!-- sample:begin -->", "<!-- sample:end -->"
GATES = '[quality_gates]\nlint = "true"\ntest = "test ! -e broken"\n'
TITLES = ("Write rows as CSV", "Add the export command", "Filter the export by date", "Document the export")
ISSUE = "\n".join(
    f"### US-{n:03}: {title}\n\nAcceptance criteria:\n\n- A test shows it\n" for n, title in enumerate(TITLES, 1)
)


def sample(github, agent):
    """Three iterations in the fake GitHub with a scripted agent, of which the last fails a gate."""
    github.configure(gates=GATES)
    agent.always("story", 'echo "$RALPH_STORY_ID" | tee "$RALPH_STORY_ID.txt" >> AGENTS.md')
    agent.once("story", "touch broken", story="US-003")
    issue = github.open_issue(ISSUE, title="Export reports as CSV")
    github.run_until(iterations=3)

    # What differs from run to run is taken out. A commit's id depends on the time, so its tree's stands in.
    state = issue.state
    trees = {run.commit: run.tree for run in state.ledger}
    for record in state.stories.values():
        record.commit = trees.get(record.commit)
    for run in state.ledger:
        run.commit, run.run_url, run.usage = run.tree, "", run.usage.replace(seconds=0)
    config = load_config(lambda path: github.repo.storage.objects.file(github.repo.head(), path)).config
    text = status_text(LoopView(state, config, pull=issue.pull_request.number))
    return "\n".join(f"> {line}".rstrip() for line in text.splitlines())


def test_the_readme_shows_a_status_comment_as_it_is_written_today(github, agent, tmp_path):
    expected = sample(github, agent)
    (fresh := tmp_path / "sample.md").write_text(f"{expected}\n", encoding="utf-8")

    shown = README.read_text(encoding="utf-8").partition(BEGIN)[2].partition(END)[0].strip()

    assert shown == expected, f"Put the text of {fresh} between {BEGIN} and {END} in README.md."
