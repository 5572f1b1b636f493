"""Runs `ralph doctor` with its options, and prints the report."""

import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path

from ralph_bot.attempt.execution.interrupts import Interrupted
from ralph_bot.errors import BadInput, RalphError
from ralph_bot.finding import Verdict, unknown
from ralph_bot.onboarding.connection import find_address
from ralph_bot.onboarding.console import Console
from ralph_bot.onboarding.doctor import connect, examine, live, try_gates
from ralph_bot.onboarding.doctor.context import Blocked, DoctorContext
from ralph_bot.onboarding.doctor.json_report import json_report
from ralph_bot.onboarding.doctor.report import Report, progress


@dataclass(frozen=True)
class Options:
    repo: str | None
    gates: bool
    live: bool
    yes: bool
    as_json: bool


def doctor(folder: Path, options: Options) -> int:
    """Return the exit status."""
    if options.live and not options.gates:
        raise BadInput("The self-test runs `setup` and the gates on the runner, and never here. Leave out --no-gates.")
    address = find_address(folder, options.repo)
    connection, report, interruption = connect(address), Report(is_quiet=options.as_json), 0
    context = connection if isinstance(connection, DoctorContext) else None
    for topic, finding in examine(connection):
        report.add_check(topic, finding)
    if options.live:
        try:
            _self_test(context, report, Console(may_ask=not options.yes))
        except Blocked as blocked:
            report.add_check("Self-test", unknown("It was not run.", f"It can run once {blocked}."))
        except Interrupted as interrupted:
            interruption = interrupted.exit_code
    elif options.gates:
        for finding in try_gates(folder, address, connection, progress):
            report.add_check("Gates", finding)
    else:
        report.add_check("Gates", unknown("They were not run.", "Leave out --no-gates."))
    if options.as_json:
        print(json_report(report, address, context, is_complete=not interruption))
    else:
        report.print_summary(is_complete=not interruption)
    return interruption or int(report.count(Verdict.FAILED) > 0)


def _self_test(context: DoctorContext | None, report: Report, console: Console) -> None:
    if context is None:
        raise Blocked("the repository can be read")
    test = live.prepare(context)
    # Standard output is kept for the report.
    with redirect_stdout(sys.stderr):
        console.say(f"\n{live.describe(context)}")
        if not console.confirm("Go ahead?"):
            raise RalphError("The self-test was not run. Nothing was changed.")
    live.run_self_test(context, test, report.add_link, progress)
