"""Lists what a reviewer should know before trusting a pull request."""

from ralph_bot.config import Config
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Status


def review_warnings(state: State, config: Config, has_gates: bool) -> list[str]:
    records = {story.id: seen for story in state.stories_that_are("passed") if (seen := state.stories.get(story.id))}
    gates = [gate for record in records.values() for gate in record.gates]
    proofs = {name: record.proof for name, record in records.items() if record.proof}
    doubted: dict[str, list[str]] = {}
    for name, proof in proofs.items():
        if proof.verdict != "proven":
            label = "passes either way" if proof.verdict == "passes_either_way" else "unproven"
            doubted.setdefault(f"{label}. {proof.detail}".strip(), []).append(name)
    found = [name for name, record in records.items() if record.confirmed_by_review and not record.commit]
    lists = {
        "Skipped on request, so not built": [story.id for story in state.stories_that_are("skipped")],
        "Two agents say that no change was needed": [name for name in found if not state.was_rewritten(name)],
        "Passed the gates before the branch was rewritten, and the reviewing agent says that it is still there": [
            name for name in found if state.was_rewritten(name)
        ],
        "Gates that ran no tests": [gate.name for gate in gates if gate.ran_no_tests],
        "Gates that failed but do not block": [gate.name for gate in gates if gate.is_red],
    }
    is_gated = has_gates or any(gate.blocking for gate in gates)
    points = [] if is_gated else ["No gates are configured, so nothing shows that the existing code still works."]
    points += [f"The review found this unmet: {finding.title}" for finding in state.review.remaining]
    if state.status in (Status.READY, Status.MERGED) and state.review.summary is None:
        why = "no usable verdict, or no budget left" if config.review else "`review` is off"
        points.append(f"Not reviewed by a second agent: {why}.")
    points += [f"{', '.join(names)}: {doubt}" for doubt, names in doubted.items()]
    points += [f"{label}: {', '.join(dict.fromkeys(names))}." for label, names in lists.items() if names]
    planned = state.plan.assumptions if state.plan else []
    return points + [f"The agent assumed: {assumption}" for assumption in (*planned, *state.assumptions)]
