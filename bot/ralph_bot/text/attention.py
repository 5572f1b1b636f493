"""What a reviewer should know before believing a pull request."""

from ralph_bot.config import Config
from ralph_bot.loop.halt import Status
from ralph_bot.loop.state import State


def attention(state: State, config: Config, has_gates: bool) -> list[str]:
    records = {
        story.id: state.stories[story.id] for story in state.stories_that_are("passed") if story.id in state.stories
    }
    gates = [gate for record in records.values() for gate in record.gates]
    verdicts = {name: record.proof.verdict for name, record in records.items() if record.proof}
    lists = {
        "Skipped on request, so not built": [story.id for story in state.stories_that_are("skipped")],
        "The test passes with or without the change": [n for n, v in verdicts.items() if v == "passes_either_way"],
        "Unproven, with no command that shows the change": [n for n, v in verdicts.items() if v == "unproven"],
        "Gates that ran no tests": [gate.name for gate in gates if gate.ran_no_tests],
        "Gates that failed but do not block": [gate.name for gate in gates if gate.is_red],
    }
    points = [] if has_gates else ["No gates are configured, so Ralph verified nothing itself."]
    points += [f"The review found this unmet: {finding.title}" for finding in state.review.remaining]
    if state.status in (Status.READY, Status.MERGED) and state.review.summary is None:
        why = "no usable verdict, or no budget left" if config.review else "`review` is off"
        points.append(f"Not reviewed by a second agent: {why}.")
    points += [f"{label}: {', '.join(dict.fromkeys(names))}." for label, names in lists.items() if names]
    planned = state.plan.assumptions if state.plan else []
    return points + [f"Assumed: {assumption}" for assumption in (*planned, *state.assumptions)]
