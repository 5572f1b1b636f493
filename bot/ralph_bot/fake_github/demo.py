"""`ralph demo` runs the real `steer` and `work`, as processes, against the fake GitHub."""

import json
import signal
import tempfile
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from ralph_bot.errors import BadInput
from ralph_bot.fake_github import issues
from ralph_bot.fake_github.app_server import Deployment, deployed
from ralph_bot.fake_github.demo_report import DemoResult, Timeline
from ralph_bot.fake_github.demo_setup import MAINTAINER, OUTSIDER, DemoOptions, set_up_demo
from ralph_bot.fake_github.models import Refusal
from ralph_bot.fake_github.runner import JobProcesses, Runner, RunnerPool
from ralph_bot.fake_github.web import serving
from ralph_bot.loop.model.state import LABEL
from ralph_bot.loop.model.status import Status

# Timers run on the fake GitHub's clock, which each tick of the sweep moves forward.
MAX_TICKS = 12
_FAST_SERVER_SETTINGS = {"RALPH_SWEEP_INTERVAL": "15"}


def run_demo(options: DemoOptions) -> bool:
    """Run the demo, and return whether the loop ended ready."""
    options.check()
    text = options.read_issue()
    options.check_confinement()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        folder = options.keep or Path(
            stack.enter_context(tempfile.TemporaryDirectory(prefix="ralph-demo-", ignore_cleanup_errors=True))
        )
        site = stack.enter_context(serving(folder.resolve()))
        processes = JobProcesses()
        runner = set_up_demo(site, options, processes)
        deployment = stack.enter_context(deployed(runner, _FAST_SERVER_SETTINGS)) if options.app else None
        timeline = Timeline(runner, options.as_json, deployment.server if deployment else None)
        timeline.introduce(options)
        if options.serve:
            timeline.invite({who.login: site.issue_token(who) for who in (MAINTAINER, OUTSIDER)})
        if text:
            try:
                with site.lock:
                    issues.open_issue(runner.repo, MAINTAINER, *text, [LABEL])
            except Refusal as refusal:
                advice = "Shorten it, or name a plan file in it."
                raise BadInput(f"GitHub would refuse this issue: {refusal.errors[0]['message']}. {advice}") from None
        with (
            RunnerPool(runner, execute=timeline.execute) as pool,
            closing(processes),
            timeline.showing_progress(),
            suppress(*([KeyboardInterrupt] if options.serve else [])),
        ):
            _execute_runs(runner, pool, timeline, deployment, options.serve)
        outcome = DemoResult(runner, kept=options.keep is not None)
        if options.as_json:
            print(json.dumps(outcome.as_json(), indent=2))
        else:
            timeline.conclude(outcome)
        return outcome.status is Status.READY


def _execute_runs(
    runner: Runner, pool: RunnerPool, timeline: Timeline, deployment: Deployment | None, for_ever: bool
) -> None:
    """Execute each run as soon as it is queued. When nothing is left to do, go forward to the next sweep."""
    ticks, tick = 0, deployment.tick if deployment else runner.tick
    while True:
        busy = deployment is not None and not deployment.is_idle
        timeline.follow_server()
        with runner.site.lock:
            if any(run.event != "schedule" for run in pool.start_queued()):
                ticks = 0
            busy = busy or not pool.is_idle or (deployment is not None and not deployment.webhook.is_idle)
        if not busy and ticks < MAX_TICKS and DemoResult(runner).is_live and tick():
            ticks += 1
        elif busy or for_ever:
            pool.wait()
        else:
            return
