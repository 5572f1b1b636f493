"""Words for what the checks found about a story. The pull request, the status and the terminal share them."""

from ralph_bot.loop.model.report import ReviewFinding
from ralph_bot.loop.model.result import CheckWarning
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.stories import StoryRecord
from ralph_bot.plan.story import Story
from ralph_bot.text.messages.numbers import count, listed


def warning_text(warning: CheckWarning) -> str:
    """Return the message, with the agent's reason if it has one."""
    return f"{warning.message} {warning.detail}".strip() if warning.kind.has_reason else warning.message


def verdict(state: State, story_id: str) -> str:
    """Return the verdict with all that qualifies it, so that a story with a warning is never plainly proven."""
    record, warnings = state.stories.get(story_id, StoryRecord()), state.warnings_about(story_id)
    parts = [record.proof.verdict.replace("_", " ")] if record.proof else []
    parts += [("with " if parts else "") + count(len(warnings), "warning")] if warnings else []
    parts += [f"{count(len(record.not_checked), 'thing')} not checked"] if record.not_checked else []
    return ", ".join(parts)


def mark(state: State, story_id: str) -> str:
    record = state.stories.get(story_id, StoryRecord())
    if state.warnings_about(story_id):
        return "⚠️"
    doubt = "⚠️" if story_id in state.doubted_proofs else "➖"
    return {"proven": "✅", "checked": "☑️"}.get(record.proof.verdict, doubt) if record.proof else ""


def proving_tests(record: StoryRecord, most: int = 3) -> str:
    return listed(record.proof.tests, record.proof.test_count, most) if record.proof else ""


def criteria_summary(story: Story, record: StoryRecord) -> str:
    total, covered = len(story.acceptance_criteria), record.proof.criteria if record.proof else None
    if not total or not record.proof or record.proof.verdict == "not_needed":
        return str(total or "none")
    if covered is not None:
        exempt = len(record.proof.untestable)
        return f"{len(covered)} of {total - exempt} tested" + (f", {exempt} needing no test" if exempt else "")
    return f"{total}, not checked" if record.criteria else f"{total}, no mapping to tests"


def finding_text(finding: ReviewFinding) -> str:
    labels = {True: "reproduced", False: "not reproduced", None: "its command could not be run"}
    return f"{finding.title} ({labels[finding.reproduced]})" if finding.reproduce else finding.title


def story_lines(state: State, story_id: str) -> list[str]:
    """Return the verdict and the warnings as lines for a terminal."""
    record = state.stories.get(story_id, StoryRecord())
    lines, dismissed = [], [each for each in state.review.dismissed if each.story == story_id]
    if record.proof:
        tests = proving_tests(record)
        why = f"Failed before and passes now: {tests}." if tests else record.proof.detail
        lines.append(f"Proof: {verdict(state, story_id)}. {why}".strip())
    lines += [f"Warning: {warning_text(warning)}" for warning in state.warnings_about(story_id)]
    lines += [f"Dismissed by the reviewing agent: {each.text} {each.reason}" for each in dismissed]
    return [*lines, *(f"Not checked: {reason}" for reason in record.not_checked)]
