"""The entry point of `ralph run`, which returns its exit status."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC, datetime
from pathlib import Path

from ralph_bot.attempt.agents.command import CommandAgent
from ralph_bot.attempt.agents.registry import choose_agent
from ralph_bot.attempt.execution.interrupts import Interrupted, interruptible
from ralph_bot.attempt.propose.agent import prompt_for
from ralph_bot.attempt.propose.saved_work import saved_material
from ralph_bot.attempt.workspace.checkout import Checkout
from ralph_bot.attempt.workspace.clone import clone_folder
from ralph_bot.attempt.workspace.work_tree import Workspace
from ralph_bot.config.load import CONFIG_FILES
from ralph_bot.drivers.local.delivery import waiting_note
from ralph_bot.drivers.local.driver import Loop
from ralph_bot.drivers.local.locks import work_tree_lock
from ralph_bot.drivers.local.preflight import open_loop, preview_loop
from ralph_bot.drivers.local.records import Records
from ralph_bot.drivers.local.recovery import recover
from ralph_bot.drivers.local.screen import Screen
from ralph_bot.drivers.local.settings import Flags
from ralph_bot.errors import BadInput
from ralph_bot.loop.model.status import Reason, Status
from ralph_bot.loop.model.steps import ReviewStep
from ralph_bot.plan.validate import unbuilt_warnings
from ralph_bot.text.messages.numbers import listed
from ralph_bot.text.messages.runs import blocked_hosts_note, gates_to_keep
from ralph_bot.text.terminal import messages

# For this long a second signal is ignored, so that the agent is ended cleanly.
TIME_TO_UNWIND = 3
_MAY_LACK_FILES = (Reason.GATE_BROKEN, Reason.GATE_CANNOT_RUN, Reason.SETUP_FAILED, Reason.AGENT_UNUSABLE)
_PERMISSIONS_WARNING = (
    "The agent runs with your own permissions and does not ask before it acts: it can read, change and send whatever "
    "you can. `confine = true`, the default, prevents that. This warning is shown only once."
)


def run(folder: Path, flags: Flags) -> int:
    checkout = Checkout(folder)
    with work_tree_lock(checkout), _screen_for_terminal() as screen:
        _recover_from_crash(checkout, screen)
        try:
            with interruptible(TIME_TO_UNWIND), open_loop(checkout, flags, screen) as loop:
                screen.say(*_introduction(loop))
                loop.resume()
                run_to_the_end(loop)
                return _finish(loop)
        except Interrupted as interruption:
            screen.say("Interrupted. `ralph run` continues from here.")
            return interruption.exit_code


def run_to_the_end(loop: Loop) -> None:
    """Run the loop, and wait out each pause that has an end."""
    loop.run()
    while (halt := loop.record.state.halt) and halt.until:
        loop.screen.pause(messages.cause(halt), halt.until)
        while (left := (halt.until - datetime.now(UTC)).total_seconds()) > 0:
            # Sleep in short steps, because the clock of one long sleep stops while a laptop is suspended.
            time.sleep(min(left, 1))
        loop.run()


def _screen_for_terminal() -> AbstractContextManager[Screen]:
    if not sys.stdout.isatty() or os.environ.get("TERM", "dumb") in ("dumb", "unknown"):
        return nullcontext(Screen())
    # Rich is slow to import, and only a terminal needs it.
    from ralph_bot.drivers.local.live_screen import live_screen

    return live_screen()


def _finish(loop: Loop) -> int:
    record, state = loop.record, loop.record.state
    # Repeat these warnings, or "Complete" would seem to include the items that were not built.
    lines = _unbuilt(loop) if state.status is Status.READY and state.iterations else []
    lines += blocked_hosts_note(state, loop.config)
    if state.status is Status.READY and (gates := gates_to_keep(state, loop.config)):
        lines += ["To keep the gates that an agent proposed, add this at the top of .ralph/config.toml:", *gates]
    lines += messages.ending(state, record.waiting.branch if record.waiting else record.branch)
    if state.halt and state.halt.reason in _MAY_LACK_FILES and (absent := loop.copied_files.left_behind):
        lines.append(f"Ralph's clone lacks your ignored {listed(absent)}. If it needs one, name it in `copy_files`.")
    loop.screen.finish(*lines, *waiting_note(record))
    if error := loop.plan.error:
        raise BadInput(f"{error}\nYour last edit to the plan was not followed. Correct it, and run again.")
    is_answered = state.halt and state.halt.reason is Reason.ANSWERED and not state.stories_that_are("open")
    return 0 if (state.status is Status.READY or is_answered) and not record.waiting else 1


def print_next_prompt(folder: Path, flags: Flags) -> int:
    """Print the next prompt, and nothing else on standard output."""
    checkout, screen = Checkout(folder), Screen(to_errors=True)
    with work_tree_lock(checkout):
        _recover_from_crash(checkout, screen)
        loop = preview_loop(checkout, flags, screen)
        screen.say(*loop.settings.no_effect, *_unbuilt(loop))
        loop.resume()
        loop.decide()
        state = loop.record.state
        if state.ticket and state.ticket.step.is_read_only and not state.ticket.may_use_agent:
            action = "tests the last commit" if isinstance(state.ticket.step, ReviewStep) else "measures the goal"
            screen.say(f"There is no next prompt. `ralph run` {action}, with no agent.")
            return 0
        if state.ticket is None:
            screen.say("There is no next prompt.", *messages.ending(state, loop.record.branch))
            return 0 if state.status is Status.READY else 1
        loop.choose_starts([state.ticket])
        ctx = loop.context(state.ticket, screen, Workspace(checkout.root, checkout.git_dir))
        material, environment = saved_material(ctx, is_applied=True), ctx.environment
        try:
            prompt = prompt_for(ctx, choose_agent(ctx.config, environment.for_agent, environment.executor), material)
        except BadInput as error:
            screen.say(str(error))
            prompt = prompt_for(ctx, CommandAgent(""), material)
    print(prompt, end="")
    return 0


def _recover_from_crash(checkout: Checkout, screen: Screen) -> None:
    if Records(checkout).running():
        screen.say("The last run was interrupted. Cleaning up after it.")
        screen.say(*recover(checkout))


def _introduction(loop: Loop) -> Iterator[str]:
    config, plan = loop.config, loop.plan.file.plan
    yield f"{'Task' if loop.record.is_task else 'Plan'} {loop.record.name}, branch {loop.record.branch}."
    yield f"Ralph works in its own clone, in {clone_folder(loop.checkout)}. You can keep working here."
    if loop.unseen:
        yield f"The run does not see your uncommitted changes to {listed(loop.unseen)}, and leaves them alone."
    yield from (*loop.settings.no_effect, *_unbuilt(loop))
    if not (config.has_blocking_gate or (plan and plan.verify_command)):
        file = loop.settings.file or CONFIG_FILES[0]
        yield f"No blocking gate is configured. Add `quality_gates` to {file} to have changes checked."
    if config.parallel_stories > 1:
        yield f"Up to {config.parallel_stories} stories run at once, each in its own work tree."
        if plan and plan.user_stories[1:] and all(story.depends_on is None for story in plan.user_stories):
            yield "The plan states no dependencies, so its stories run one at a time. Give each a `dependsOn` list."
    if not ((warned := loop.checkout.common_dir / "ralph" / "warned").exists() or config.confine):
        yield _PERMISSIONS_WARNING
        warned.touch()


def _unbuilt(loop: Loop) -> list[str]:
    return unbuilt_warnings(plan) if (plan := loop.plan.file.plan) else []
