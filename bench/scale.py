"""One steady run, or one sweep, at the usual size and at ten times that."""

from dataclasses import replace

from bench.meter import RALPH, metered, timed
from ralph_bot.fake_github import runs
from ralph_bot.fake_github.models import Token
from ralph_bot.loop.model.target import default_branch_name
from ralph_bot.store.git_ref import read_state, state_ref, summary_of, write_state
from tests.rig.github import ALICE, stories
from tests.rig.history import store_merged_loops, user_env


def measure(folder):
    for name, usual, scene in SCENES:
        small, large = (play(folder, scene, size) for size in (usual, 10 * usual))
        yield f"{10 * usual:,} {name}", large, f"{usual:,}: {small}"
    yield "`ralph report` over 500 loops", report(folder, 500), f"50: {report(folder, 50)}"


def report(folder, size):
    with metered(folder) as (github, _, _):
        store_merged_loops(github, size)
        command, env = [*RALPH, "report", "--repo", github.repo.name], github.plain_env | user_env(github)
        reading = timed(command, cwd=folder, env=env)
        requests = sum(exchange.is_api for exchange in github.site.traffic)
        return f"{reading.seconds:.1f} s, {reading.megabytes:.0f} MB, {requests} requests"


def play(folder, scene, size):
    with metered(folder) as (github, _, meter):
        scene(github, size)
        for readings in meter.readings.values():
            readings.clear()
        github.run_next()
        jobs = [*meter.readings["work"], *meter.readings["steer"]]
        seconds, requests = sum(job.seconds for job in jobs), sum(job.requests for job in jobs)
        return f"{seconds:.1f} s, {jobs[-1].megabytes:.0f} MB, {requests} requests"


def _stories(github, size):
    issue = github.open_issue(stories(size))
    github.run_until(iterations=1)
    return issue


def _comments(github, size):
    github.delivers_events = False
    issue = github.open_issue(stories(5))
    for number in range(size):
        issue.comment(f"Comment number {number}, with a few words in it.", by="mallory" if number % 10 else "alice")
    github.wake(issue)
    github.run_until(iterations=1)


def _history(github, size):
    """The state as that many iterations would have left it, and as many commits behind it."""
    github.configure("max_iterations = 1000\nmax_calls_per_hour = 1000")
    issue = _stories(github, 5)
    state, commit = issue.state, github.repo.refs[state_ref(issue.number)]
    entry = state.progress
    for _ in range(size):
        state.ledger.append(state.ledger[0])
        state.progress += entry
        commit = write_state(
            github.repo.storage.objects, state, {}, commit, "Earlier", summary_of(state, github.site.now())
        )
    _set_refs(github, {state_ref(issue.number): commit})


def _files(github, size):
    objects = github.repo.storage.objects
    files = {f"src/{number // 100}/{number}.py": b"VALUE = %d\n" % number for number in range(size)}
    files[".ralph/config.toml"] = objects.file(github.repo.head(), ".ralph/config.toml")
    github.set_branch("main", objects.commit_files(files, github.repo.head(), "Many files\n", ALICE))
    _stories(github, 5)


def _running_loops(github, size):
    """Copies of one loop whose run is under way."""
    github.delivers_events = False
    first = github.open_issue(stories(5))
    github.runner.execute(github.wake(first))
    github.repo.runs[-1].status = "in_progress"
    objects, refs = github.repo.storage.objects, {}
    state = read_state(objects, github.repo.refs[state_ref(first.number)]).state
    for _ in range(size - 1):
        state.issue = github.open_issue(stories(5)).number
        state.ticket.id, state.target.branch = f"{state.issue}-1-copy", default_branch_name(state.issue)
        state.tickets = {state.ticket.id: state.ticket}
        refs[state_ref(state.issue)] = write_state(
            objects, state, {}, None, "Copy", summary_of(state, github.site.now())
        )
        inputs = {"issue": str(state.issue), "ticket": state.ticket.id}
        runs.dispatch(github.repo, Token("alice"), "ralph.yml", "main", inputs).status = "in_progress"
    _set_refs(github, refs)
    github.runner.tick()


def _waiting_loops(github, size):
    """Copies of one loop, each with a head of its own on which CI has not finished."""
    github.configure("review = false\nchecks_timeout = 100000")
    github.add_ci()
    first = github.open_issue(stories(1))
    while run := github.runner.queued(ci=False):
        github.runner.execute(run)
    github.delivers_events = False
    objects, refs, state = github.repo.storage.objects, {}, first.state
    ci = next(run for run in github.repo.runs if run.workflow == "ci.yml")
    ci.status = "in_progress"
    for number in range(size - 1):
        state.issue = github.open_issue(stories(1)).number
        state.target.branch = default_branch_name(state.issue)
        state.target.head = state.check_wait.head = objects.commit_files(
            {"a": b"%d" % number}, first.head, "Copy\n", ALICE
        )
        refs[f"refs/heads/{state.target.branch}"] = state.head
        refs[state_ref(state.issue)] = write_state(
            objects, state, {}, None, "Copy", summary_of(state, github.site.now())
        )
        github.repo.runs.append(replace(ci, id=github.repo.next_id(), commit=state.head))
    _set_refs(github, refs)
    github.runner.tick()


def _set_refs(github, refs):
    commands = "".join(f"update {ref} {commit}\n" for ref, commit in refs.items())
    github.repo.storage.git("update-ref", "--stdin", stdin=commands.encode())
    github.repo.notice_pushes(Token("alice"))


# Each has a name, its usual size, and the function that sets it up.
SCENES = (
    ("stories", 20, _stories),
    ("comments", 100, _comments),
    ("iterations of history", 10, _history),
    ("files", 5000, _files),
    ("running loops under one sweep", 20, _running_loops),
    ("loops that await checks under one sweep", 20, _waiting_loops),
)
