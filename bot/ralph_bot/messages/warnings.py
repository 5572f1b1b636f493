"""Lists what a person should know about a loop's work, before trusting its pull request."""

from ralph_bot.config import Config
from ralph_bot.loop.model.result import MAX_PATCH_BYTES, Fault
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Status
from ralph_bot.loop.model.ticket import work_key


def dropped_work(state: State) -> str:
    """Say which changes could not be saved, if any."""
    if not (names := ", ".join(key for key, saved in state.work.items() if saved.is_dropped)):
        return ""
    where = " It is in its run's artifact for 7 days." if state.issue else ""
    cause = f"it is larger than {MAX_PATCH_BYTES // 10**6} MB" + (", or GitHub refused it" if state.issue else "")
    return f"The last change for {names} could not be saved: {cause}.{where}"


def saved_work_note(state: State) -> str:
    """Say what became of the last run's change, if that was not committed and is not simply retried."""
    last = state.ledger[-1] if state.ledger else None
    if not (last and last.failure and (saved := state.work.get(work_key(last.step, last.story)))):
        return ""
    if saved.is_dropped:
        return dropped_work(state)
    if saved.finished:
        return "The work is saved, and will be checked again with no agent."
    return "The work is saved." if saved.patch and last.failure.fault is Fault.INTERRUPTED else ""


def run_warnings(state: State) -> list[str]:
    runs = state.ledger
    lists = {
        "Flaky gates, which failed and then passed on the same files": [
            gate.name for run in runs for gate in run.gates if gate.flaky
        ],
        "Not committed, because they may hold credentials (see `allowed_credential_files`)": [
            path for run in runs for path in run.left_out
        ],
        "The agent gave no report for": [run.story or run.step for run in runs if run.has_no_report and run.commit],
    }
    return _listed(lists)


def _listed(lists: dict[str, list[str]]) -> list[str]:
    return [f"{label}: {', '.join(dict.fromkeys(names))}." for label, names in lists.items() if names]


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
    points += [*_listed(lists), *run_warnings(state)]
    planned = state.plan.assumptions if state.plan else []
    return points + [f"The agent assumed: {assumption}" for assumption in (*planned, *state.assumptions)]
