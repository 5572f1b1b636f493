"""The entry point of `ralph run`, which returns its exit status."""

import os
import re
import time
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from ralph_bot.agents.command import CommandAgent
from ralph_bot.agents.registry import check_present, choose_agent
from ralph_bot.config.load import CONFIG_FILES
from ralph_bot.errors import BadInput
from ralph_bot.execution.interrupts import Interrupted, ignore_signals, interruptible
from ralph_bot.local.driver import Loop
from ralph_bot.local.heartbeat import heartbeat
from ralph_bot.local.locks import work_tree_lock
from ralph_bot.local.preflight import PreparedLoop, open_loop, preview_loop
from ralph_bot.local.recovery import recover, return_to_branch
from ralph_bot.local.settings import Flags, Settings
from ralph_bot.loop.model.status import Reason, Status
from ralph_bot.messages.confinement import blocked_hosts_note
from ralph_bot.plan.validate import unbuilt_warnings
from ralph_bot.store.local_file import Records
from ralph_bot.terminal import messages
from ralph_bot.terminal.plain import PlainScreen
from ralph_bot.terminal.screen import Screen, screen_for_terminal
from ralph_bot.work.environment import Environment
from ralph_bot.work.propose.agent import prompt_for
from ralph_bot.work.propose.steps import saved_patches
from ralph_bot.workspace.checkout import Checkout

# For this long a second signal is ignored, so that the agent is ended cleanly.
_TIME_TO_UNWIND = 3
_PROGRAM_BY_PATH = re.compile(r"([\w.+-]*/[\w./+-]+)(?: [^;&|()\n]*)?")


def run(folder: Path, flags: Flags) -> int:
    checkout = Checkout(folder)
    with work_tree_lock(checkout), screen_for_terminal() as screen:
        _recover_from_crash(checkout, screen)
        try:
            with interruptible(_TIME_TO_UNWIND):
                return _run_through_pauses(checkout, flags, screen)
        except Interrupted as interruption:
            screen.say("Interrupted. `ralph run` continues from here.")
            return interruption.exit_code


def _run_through_pauses(checkout: Checkout, flags: Flags, screen: Screen) -> int:
    """Run the loop, and wait out pauses. The user may edit files in a pause, so the checks run again after it."""
    is_first = True
    while True:
        with open_loop(checkout, flags, partial(_check_agent, checkout.root), screen.say) as prepared:
            loop = Loop(prepared, screen)
            if is_first:
                _introduce(prepared, screen)
                loop.resume()
            _run_detached(checkout, loop, screen)
        is_first, state = False, loop.record.state
        flags = replace(flags, plan=checkout.root / loop.record.plan_file)
        if loop.branch_was_moved:
            continue
        if not (state.halt and state.halt.until):
            # Repeat these warnings, or "Complete" would seem to include the items that were not built.
            unbuilt = _unbuilt(prepared) if state.status is Status.READY and state.iterations else []
            screen.finish(
                [
                    *unbuilt,
                    *blocked_hosts_note(state, prepared.settings.config),
                    *messages.ending(state, loop.record.branch),
                ]
            )
            is_answered = state.halt and state.halt.reason is Reason.ANSWERED and not state.stories_that_are("open")
            return 0 if state.status is Status.READY or is_answered else 1
        screen.pause(messages.cause(state.halt), state.halt.until)
        while (left := (state.halt.until - datetime.now(UTC)).total_seconds()) > 0:
            # Sleep in short steps, because the clock of one long sleep stops while a laptop is suspended.
            time.sleep(min(left, 1))


def _run_detached(checkout: Checkout, loop: Loop, screen: Screen) -> None:
    """Run the loop on a detached HEAD, and return to the branch however it ends."""
    with heartbeat(checkout.folder):
        try:
            checkout.workspace.forget_agent()
            # From here on, recovery after a crash must know which files are the user's.
            checkout.workspace.untracked.protect_user_files()
            Records(checkout.folder).mark_detached(loop.record)
            checkout.detach(loop.record.start)
            loop.run()
            for line in return_to_branch(checkout, loop.record):
                screen.say(line)
        except BaseException:
            ignore_signals()
            loop.stop()
            for line in recover(checkout, crashed=False):
                screen.say(line)
            raise


def print_next_prompt(folder: Path, flags: Flags) -> int:
    """Print the next prompt, and nothing else on standard output."""
    checkout, screen = Checkout(folder), PlainScreen(to_errors=True)
    with work_tree_lock(checkout):
        _recover_from_crash(checkout, screen)
        prepared = preview_loop(checkout, flags)
        for line in (*prepared.settings.no_effect, *_unbuilt(prepared)):
            screen.say(line)
        loop = Loop(prepared, screen)
        loop.resume()
        loop.decide()
        state = loop.record.state
        if state.ticket is None:
            screen.finish(["There is no next prompt.", *messages.ending(state, loop.record.branch)])
            return 0 if state.status is Status.READY else 1
        ctx = loop.context(state.ticket, checkout, screen)
        material, environment = saved_patches(ctx, is_applied=bool(ctx.patch)), ctx.environment
        try:
            prompt = prompt_for(ctx, choose_agent(ctx.config, environment.for_agent, environment.executor), material)
        except BadInput as error:
            screen.say(str(error))
            prompt = prompt_for(ctx, CommandAgent(""), material)
    print(prompt, end="")
    return 0


def _check_agent(root: Path, settings: Settings) -> None:
    config = settings.config
    check_present(config, os.environ)
    Environment(os.environ, config).executor.check(root)
    program = _PROGRAM_BY_PATH.fullmatch((config.agent_command or "").strip())
    # `setup` may be what installs it.
    if program and not config.setup and not os.access(root / program[1], os.X_OK):
        raise BadInput(f"`{program[1]}` is not an executable file, seen from {root}. Correct `agent_command`.")


def _recover_from_crash(checkout: Checkout, screen: Screen) -> None:
    if Records(checkout.folder).detached():
        screen.say("The last run was interrupted. Cleaning up after it.")
        for line in recover(checkout, crashed=True):
            screen.say(line)


def _introduce(prepared: PreparedLoop, screen: Screen) -> None:
    screen.say(f"Plan {prepared.layout.plan}, branch {prepared.record.branch}.")
    for line in (*prepared.settings.no_effect, *_unbuilt(prepared)):
        screen.say(line)
    if not (prepared.settings.config.has_blocking_gate or (prepared.file.plan and prepared.file.plan.verify_command)):
        file = prepared.settings.file or CONFIG_FILES[0]
        screen.say(f"No blocking gate is configured. Add `quality_gates` to {file} to have changes checked.")
    if trees := prepared.record.trees:
        for line in messages.about_parallel_stories(prepared.settings.config, prepared.file.plan, trees.folder):
            screen.say(line)
    warned = prepared.checkout.common_dir / "ralph" / "warned"
    if not (warned.exists() or prepared.settings.config.confine):
        screen.say(messages.PERMISSIONS_WARNING)
        warned.touch()


def _unbuilt(prepared: PreparedLoop) -> list[str]:
    return unbuilt_warnings(prepared.file.plan) if prepared.file.plan else []
