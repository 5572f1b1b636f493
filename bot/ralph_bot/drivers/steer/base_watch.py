"""Finds the ready pull requests that a moved base has given conflicts, and has pushes start a job only if any exist."""

from ralph_bot.drivers.steer.batch import Batch
from ralph_bot.drivers.steer.transition import enable_sweep
from ralph_bot.github.batch_queries import Mergeability, mergeability
from ralph_bot.github.client import GitHubError, RateLimited
from ralph_bot.github.repo_address import BASE_WORKFLOW
from ralph_bot.github.repo_settings import RepoSettings
from ralph_bot.loop.model.status import Status
from ralph_bot.store.ref_index import RefIndex

_PAUSES = (0, 0.5, 2, 4, 8, 15)


def steer_conflicting(batch: Batch) -> None:
    """Steer each idle loop whose state no longer says the truth about its pull request, oldest pull request first."""
    session, index = batch.session, batch.ref_index
    unknown = {issue: index.branch(issue) for issue in index.watching_the_base()}
    outdated: list[tuple[int, int]] = []
    for pause in _PAUSES:
        if not unknown:
            break
        session.wait(pause)
        try:
            answers = mergeability(session.client, unknown)
        except RateLimited:
            raise
        except GitHubError as error:
            # The other loops must still be steered. Only a person can end a refusal, so no sweep repeats that.
            session.log(f"The ready pull requests could not be checked for conflicts. {error}")
            unknown = {} if error.is_refusal else unknown
            break
        for issue, (pull, answer) in answers.items():
            if answer is not Mergeability.UNKNOWN:
                del unknown[issue]
                is_ready = index.loops[issue].status is Status.READY
                if answer is not (Mergeability.MERGEABLE if is_ready else Mergeability.CONFLICTING):
                    outdated.append((pull, issue))
    for _, issue in sorted(outdated):
        batch.steer(issue)
    if unknown:
        names = ", ".join(f"#{issue}" for issue in unknown)
        session.log(f"GitHub has not said whether the pull requests of {names} can be merged. A sweep will ask again.")
        batch.must_try_again = True
        if session.uses_schedule:
            enable_sweep(session)


def switch_base_workflow(batch: Batch) -> None:
    """Enable the workflow that reacts to pushes while a pull request depends on it, and disable it otherwise."""
    session = batch.session
    if not session.uses_schedule:
        return
    try:
        if _depends_on_pushes(batch.ref_index):
            session.actions.set_enabled(BASE_WORKFLOW, True)
        elif RepoSettings(session.client).workflow_state(BASE_WORKFLOW) == "active":
            session.actions.set_enabled(BASE_WORKFLOW, False)
            # Another `steer` may have recorded a ready loop, and enabled the workflow, just before that.
            batch.forget_refs()
            if _depends_on_pushes(batch.ref_index):
                session.actions.set_enabled(BASE_WORKFLOW, True)
    except GitHubError as error:
        if not error.is_refusal:
            raise
        session.log(f"{BASE_WORKFLOW} could not be enabled or disabled. {error}")


def _depends_on_pushes(index: RefIndex) -> bool:
    """A loop that is being updated counts, because it will be ready again soon."""
    return bool(index.watching_the_base()) or any(loop.base_update for loop in index.loops.values())
