"""Says what became of a loop's runs: saved and dropped work, flaky gates and files that were left out."""

from ralph_bot.loop.model.result import Fault
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Status
from ralph_bot.loop.model.ticket import work_key


def dropped_work(state: State) -> str:
    """Say which changes could not be saved, if any."""
    if not (names := ", ".join(key for key, saved in state.work.items() if saved.is_dropped)):
        return ""
    return f"The last change for {names} could not be saved: GitHub refused it. It is in its run's artifact for 7 days."


def saved_work_note(state: State) -> str:
    """Say what became of the last run's change, if that was not committed and is not simply retried."""
    last = state.ledger[-1] if state.ledger else None
    if not (last and last.failure and (saved := state.work.get(work_key(last.step, last.story)))):
        return ""
    if saved.is_dropped:
        return dropped_work(state)
    if state.status is Status.MERGED:
        return "Its work is not in the merge."
    if saved.finished:
        return "The work is saved, and will be checked again with no agent."
    return "The work is saved." if saved.change and last.failure.fault is Fault.INTERRUPTED else ""


def run_warnings(state: State) -> list[str]:
    runs = state.current_runs
    lists = {
        "Flaky gates, which failed and then passed on the same files": [
            gate.name for run in runs for gate in run.gates if gate.flaky
        ],
        "Not committed, because they may hold credentials (see `allowed_credential_files`)": [
            path for run in runs for path in run.left_out
        ],
        "The gateway cannot serve this confined agent, so it kept its own credential and its own count of the cost": [
            run.usage.agent for run in runs if run.agent_ran and run.usage.was_confined and not run.usage.from_gateway
        ],
        "The agent gave no report for": [run.story or run.step for run in runs if run.has_no_report and run.commit],
    }
    return labelled_lists(lists)


def labelled_lists(lists: dict[str, list[str]]) -> list[str]:
    return [f"{label}: {', '.join(dict.fromkeys(names))}." for label, names in lists.items() if names]
