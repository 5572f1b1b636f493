"""The entry point of `ralph eval`, which returns its exit status."""

import json
import os
import sys
from pathlib import Path

from ralph_bot.attempt.agents.registry import check_present
from ralph_bot.attempt.environment import Environment
from ralph_bot.attempt.execution.interrupts import Interrupted, interruptible
from ralph_bot.attempt.workspace.checkout import Checkout
from ralph_bot.attempt.workspace.clone import make_clone_folder
from ralph_bot.drivers.local.locks import exclusive_lock
from ralph_bot.drivers.local.run import TIME_TO_UNWIND
from ralph_bot.drivers.local.screen import Screen
from ralph_bot.errors import BadInput, RalphError
from ralph_bot.evaluation import summary
from ralph_bot.evaluation.attempts import Attempt, AttemptRecord
from ralph_bot.evaluation.replay import Replay
from ralph_bot.evaluation.tasks import find_tasks
from ralph_bot.evaluation.variants import read_variants
from ralph_bot.grouping import grouped
from ralph_bot.text.messages.numbers import count


def evaluate(start: Path, wanted: int, variant_options: list[str], yes: bool, as_json: bool) -> int:
    checkout = Checkout(start)
    if checkout.objects.resolve("HEAD") is None:
        raise BadInput("The repository has no commit yet, so there is no past change to replay.")
    variants, replay, folder = read_variants(checkout, variant_options), Replay(checkout), checkout.folder / "eval"
    config, screen = variants[0].config, replay.screen
    replay.redirect_search_paths()
    for variant in variants:
        check_present(variant.config, os.environ)
        Environment(os.environ, variant.config).executor.check(replay.path)
    make_clone_folder(checkout)
    try:
        with exclusive_lock(folder / "lock", "an evaluation here", "Wait for it."), interruptible(TIME_TO_UNWIND):
            tasks = find_tasks(replay, config, wanted, folder / "tasks")
            attempts = [Attempt(replay, task, variant, folder / "attempts") for task in tasks for variant in variants]
            _confirm(screen, [attempt for attempt in attempts if not attempt.stored()], yes)
            finished = []
            for number, attempt in enumerate(attempts, 1):
                screen.say(f"Attempt {number} of {len(attempts)}: {attempt.variant.name} on {attempt.task.title}")
                finished.append((attempt, record := attempt.finish(config)))
                screen.say(f"{'Solved' if record.solved else 'Not solved'}, with {count(len(record.usages), 'call')}.")
            replay.remove()
    except Interrupted as interruption:
        screen.say("Interrupted. `ralph eval` continues from here.")
        return interruption.exit_code
    _print(finished, len(tasks), as_json)
    screen.say(f"What each variant wrote is in {folder / 'attempts'}.")
    return 0


def _confirm(screen: Screen, unpaid: list[Attempt], yes: bool) -> None:
    if not unpaid:
        return
    most = sum(attempt.variant.most_usd for attempt in unpaid)
    screen.say(f"{count(len(unpaid), 'attempt')} can spend at most ${most:.2f}. `max_cost_usd` limits each.")
    if any(attempt.variant.config.agent_command for attempt in unpaid):
        screen.say("Ralph cannot see what an `agent_command` spends, so only `max_iterations` limits that.")
    if not all(attempt.variant.config.confine for attempt in unpaid):
        screen.say("With `confine = false`, an agent that looks for the answer can find it in your checkout.")
    if not yes:
        screen.say("Start? [y/N]")
        if not sys.stdin or sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise RalphError("No agent was started, and the tasks are kept. Pass --yes to start without the question.")


def _print(finished: list[tuple[Attempt, AttemptRecord]], tasks: int, as_json: bool) -> None:
    records = grouped((attempt.variant.name, record) for attempt, record in finished)
    if not as_json:
        print("\n".join(summary.as_lines(records)))
        return
    results = [
        {"commit": attempt.task.commit, "title": attempt.task.title, "variant": attempt.variant.name}
        | summary.totals([record])
        | record.model_dump(include={"solved", "ending", "attention"})
        | {"folder": str(attempt.folder)}
        for attempt, record in finished
    ]
    variants = [{"name": name, **summary.totals(each)} for name, each in records.items()]
    document = {"tasks": tasks, "variants": variants, "comparisons": summary.comparisons(records), "results": results}
    print(json.dumps(document, indent=2))
