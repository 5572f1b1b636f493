"""Says what became of a loop's runs: saved and dropped work, flaky gates, left-out files and blocked hosts."""

import json
from collections.abc import Collection, Iterable

from ralph_bot.config import Config
from ralph_bot.config.hosts import matches_any, split_host
from ralph_bot.loop.model.result import MAX_BLOCKED_HOSTS, Fault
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
        "The agent gave no report for": [run.story or run.step for run in runs if run.has_no_report and run.commit],
    }
    return labelled_lists(lists)


def labelled_lists(lists: dict[str, list[str]]) -> list[str]:
    return [f"{label}: {', '.join(dict.fromkeys(names))}." for label, names in lists.items() if names]


def line_that_allows(config: Config, hosts: Iterable[str]) -> str:
    return f"allowed_hosts = {json.dumps(list(dict.fromkeys([*config.allowed_hosts, *hosts])))}"


def gates_to_keep(state: State, config: Config) -> list[str]:
    """Return the lines of configuration that give later loops the planner's gates, once those have passed here."""
    proposed = state.plan.proposed if state.plan and not config.quality_gates else None
    passed = {gate.name for run in state.current_runs if run.commit for gate in run.gates if gate.verdict == "passed"}
    if not (proposed and (gates := {name: cmd for name, cmd in proposed.gates.items() if name in passed})):
        return []
    lines = [f"setup = {_in_toml(proposed.setup)}"] if proposed.setup and not config.setup else []
    return lines + [f"quality_gates.{_in_toml(name)}.cmd = {_in_toml(cmd)}" for name, cmd in gates.items()]


def _in_toml(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def blocked_hosts(state: State, allowed: Collection[str] = ()) -> list[str]:
    """Return the hosts that were refused to the last run, and to each step that has not succeeded since."""
    if state.status in (Status.READY, Status.MERGED):
        return []
    latest = {(run.step, run.story): run for run in state.current_runs}
    unfinished = {None, *(story.id for story in state.stories_that_are("open", "blocked"))}
    runs = (run for run in latest.values() if (run.failure and run.story in unfinished) or run is state.ledger[-1])
    hosts = dict.fromkeys(
        host for run in runs for host in (run.failure and run.failure.blocked_hosts) or run.blocked_hosts
    )
    return [host for host in hosts if not matches_any(*split_host(host), allowed)][:MAX_BLOCKED_HOSTS]


def blocked_hosts_note(state: State, config: Config) -> list[str]:
    """Return a line for the terminal, if any host was blocked."""
    if not (hosts := blocked_hosts(state, config.allowed_hosts)):
        return []
    return [
        f"Blocked hosts: {', '.join(hosts)}. This line of configuration allows them: {line_that_allows(config, hosts)}"
    ]
