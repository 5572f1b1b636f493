"""The entry point of `ralph run`, which returns its exit status."""

import os
import re
import time
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from ralph_bot.attempt.agents.command import CommandAgent
from ralph_bot.attempt.agents.registry import check_present, choose_agent
from ralph_bot.attempt.environment import Environment
from ralph_bot.attempt.execution.interrupts import Interrupted, ignore_signals, interruptible
from ralph_bot.attempt.propose.agent import prompt_for
from ralph_bot.attempt.propose.saved_work import saved_material
from ralph_bot.attempt.workspace.checkout import Checkout
from ralph_bot.attempt.workspace.clone import clone_folder
from ralph_bot.attempt.workspace.copied_files import CopiedFiles
from ralph_bot.attempt.workspace.work_tree import Workspace
from ralph_bot.config.load import CONFIG_FILES
from ralph_bot.drivers.local.delivery import waiting_note
from ralph_bot.drivers.local.driver import Loop
from ralph_bot.drivers.local.locks import work_tree_lock
from ralph_bot.drivers.local.preflight import PreparedLoop, open_loop, preview_loop
from ralph_bot.drivers.local.records import Records
from ralph_bot.drivers.local.recovery import recover
from ralph_bot.drivers.local.screen import PlainScreen
from ralph_bot.drivers.local.settings import Flags, Settings
from ralph_bot.drivers.local.terminal.screen import Screen, screen_for_terminal
from ralph_bot.errors import BadInput
from ralph_bot.loop.model.status import Reason, Status
from ralph_bot.loop.model.steps import ReviewStep
from ralph_bot.plan.validate import unbuilt_warnings
from ralph_bot.text.messages.confinement import blocked_hosts_note
from ralph_bot.text.messages.numbers import listed
from ralph_bot.text.terminal import messages

# For this long a second signal is ignored, so that the agent is ended cleanly.
_TIME_TO_UNWIND = 3
_MAY_LACK_FILES = (Reason.GATE_BROKEN, Reason.GATE_CANNOT_RUN, Reason.SETUP_FAILED, Reason.AGENT_UNUSABLE)
_PROGRAM_BY_PATH = re.compile(r"([\w.+-]*/[\w./+-]+)(?: [^;&|()\n]*)?")


def run(folder: Path, flags: Flags) -> int:
    checkout = Checkout(folder)
    with work_tree_lock(checkout), screen_for_terminal() as screen:
        _recover_from_crash(checkout, screen)
        try:
            with (
                interruptible(_TIME_TO_UNWIND),
                open_loop(checkout, flags, partial(_check_agent, checkout), screen.say) as prepared,
            ):
                loop = Loop(prepared, screen)
                _introduce(prepared, screen)
                loop.resume()
                _run_through_pauses(checkout, loop, screen)
                return _finish(prepared, loop, screen)
        except Interrupted as interruption:
            screen.say("Interrupted. `ralph run` continues from here.")
            return interruption.exit_code


def _run_through_pauses(checkout: Checkout, loop: Loop, screen: Screen) -> None:
    while True:
        try:
            loop.run()
        except BaseException:
            ignore_signals()
            loop.stop()
            for line in recover(checkout):
                screen.say(line)
            raise
        if not ((halt := loop.record.state.halt) and halt.until):
            return
        screen.pause(messages.cause(halt), halt.until)
        while (left := (halt.until - datetime.now(UTC)).total_seconds()) > 0:
            # Sleep in short steps, because the clock of one long sleep stops while a laptop is suspended.
            time.sleep(min(left, 1))


def _finish(prepared: PreparedLoop, loop: Loop, screen: Screen) -> int:
    record, state = loop.record, loop.record.state
    # Repeat these warnings, or "Complete" would seem to include the items that were not built.
    lines = _unbuilt(prepared) if state.status is Status.READY and state.iterations else []
    lines += blocked_hosts_note(state, prepared.settings.config)
    lines += messages.ending(state, record.waiting.branch if record.waiting else record.branch)
    if state.halt and state.halt.reason in _MAY_LACK_FILES and (absent := loop.copied_files.left_behind):
        lines.append(f"Ralph's clone lacks your ignored {listed(absent)}. If it needs one, name it in `copy_files`.")
    screen.finish([*lines, *waiting_note(record)])
    if error := prepared.plan.error:
        raise BadInput(f"{error}\nYour last edit to the plan was not followed. Correct it, and run again.")
    is_answered = state.halt and state.halt.reason is Reason.ANSWERED and not state.stories_that_are("open")
    return 0 if (state.status is Status.READY or is_answered) and not record.waiting else 1


def print_next_prompt(folder: Path, flags: Flags) -> int:
    """Print the next prompt, and nothing else on standard output."""
    checkout, screen = Checkout(folder), PlainScreen(to_errors=True)
    with work_tree_lock(checkout):
        _recover_from_crash(checkout, screen)
        prepared = preview_loop(checkout, flags, screen.say)
        for line in (*prepared.settings.no_effect, *_unbuilt(prepared)):
            screen.say(line)
        loop = Loop(prepared, screen)
        loop.resume()
        loop.decide()
        state = loop.record.state
        if state.ticket and isinstance(state.ticket.step, ReviewStep) and not state.ticket.may_use_agent:
            screen.finish(["There is no next prompt. `ralph run` tests the last commit, with no agent."])
            return 0
        if state.ticket is None:
            screen.finish(["There is no next prompt.", *messages.ending(state, loop.record.branch)])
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


def _check_agent(checkout: Checkout, settings: Settings) -> None:
    config, root = settings.config, checkout.root
    check_present(config, os.environ)
    Environment(os.environ, config).executor.check(clone_folder(checkout))
    program = _PROGRAM_BY_PATH.fullmatch((config.agent_command or "").strip())
    # `setup` may be what installs it.
    if not program or config.setup:
        return
    if not os.access(root / (path := os.path.normpath(program[1])), os.X_OK):
        raise BadInput(f"`{program[1]}` is not an executable file, seen from {root}. Correct `agent_command`.")
    is_there = os.path.isabs(path) or (not path.startswith("../") and checkout.objects.resolve(f"HEAD:{path}"))
    if not (is_there or CopiedFiles(checkout, config.copy_files, os.environ).has(path)):
        advice = "Commit it, name it in `copy_files`, or give its full path in `agent_command`."
        raise BadInput(f"`{program[1]}` is not committed, so Ralph's clone lacks it. {advice}")


def _recover_from_crash(checkout: Checkout, screen: Screen) -> None:
    if Records(checkout).running():
        screen.say("The last run was interrupted. Cleaning up after it.")
        for line in recover(checkout):
            screen.say(line)


def _introduce(prepared: PreparedLoop, screen: Screen) -> None:
    screen.say(f"Plan {prepared.layout.plan}, branch {prepared.record.branch}.")
    screen.say(f"Ralph works in its own clone, in {clone_folder(prepared.checkout)}. You can keep working here.")
    if work := prepared.uncommitted:
        screen.say(f"The run does not see your uncommitted changes to {listed(work)}, and leaves them alone.")
    for line in (*prepared.settings.no_effect, *_unbuilt(prepared)):
        screen.say(line)
    config, plan = prepared.settings.config, prepared.plan.file.plan
    if not (config.has_blocking_gate or (plan and plan.verify_command)):
        file = prepared.settings.file or CONFIG_FILES[0]
        screen.say(f"No blocking gate is configured. Add `quality_gates` to {file} to have changes checked.")
    for line in messages.about_parallel_stories(config, plan) if config.parallel_stories > 1 else ():
        screen.say(line)
    warned = prepared.checkout.common_dir / "ralph" / "warned"
    if not (warned.exists() or prepared.settings.config.confine):
        screen.say(messages.PERMISSIONS_WARNING)
        warned.touch()


def _unbuilt(prepared: PreparedLoop) -> list[str]:
    return unbuilt_warnings(plan) if (plan := prepared.plan.file.plan) else []
