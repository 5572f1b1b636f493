"""Records the fixtures in format-1/ with the release that wrote that format.

It uses that release's own code and test rig, so run it in a checkout of commit a335570:

    PYTHONPATH=. .venv/bin/python /path/to/record.py /path/to/tests/released/format-1
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from pydantic import ConfigDict, TypeAdapter
from ralph_bot.sandbox import runs, things
from ralph_bot.sandbox.web import serving

from tests.rig.agent import Agent, says
from tests.rig.github import GitHub
from tests.rig.laptop import Laptop, prd
from tests.rig.zygote import Zygote

HALF_DONE = ("echo half > half.txt", "echo the widget is upside down > broken", says(outcome="done", notes="Turn it"))


def open_ticket(github, agent, issue):
    """The second story's run has been dispatched and has not started."""
    github.run_until(iterations=1)


def run_under_way(github, agent, issue):
    """The second story's `work` job has uploaded its result, and its `steer` job has failed."""
    github.run_until(iterations=1)
    github.runner.work(run := github.runner.queued(ci=False))
    runs.finish(github.repo, run, "failure")


def saved_patch(github, agent, issue):
    """The second story has failed its gate, and a person has paused the loop."""
    agent.once("story", *HALF_DONE, story="US-002")
    github.run_until(iterations=1)
    github.during_next_iteration(lambda: issue.comment("Keep the old flag working.\n\n/ralph pause"))
    github.run_until_idle()


def question(github, agent, issue):
    agent.once("story", "echo half > half.txt", says(outcome="question", question="Tabs or spaces?"), story="US-002")
    github.run_until_idle()


def ready(github, agent, issue):
    github.run_until_idle()


def export(git_dir, *refs):
    return subprocess.check_output(["git", f"--git-dir={git_dir}", "fast-export", *refs])


def record_on_github(play, scratch, zygote, target):
    with serving(scratch / "site") as site:
        agent = Agent(scratch / "agent")
        github = GitHub(site, agent, zygote)
        play(github, agent, github.open_issue())
        repo = github.repo
        for run in repo.runs:
            run.log = run.summary = ""
        document = {"now": site.now().isoformat(), "next_id": site.next_id(), "workflows": repo.workflows}
        for name, kind in (("issues", things.Issue), ("runs", things.Run), ("artifacts", things.Artifact)):
            items = list(repo.issues.values() if name == "issues" else getattr(repo, name))
            adapter = TypeAdapter(list[kind], config=ConfigDict(ser_json_bytes="base64"))
            document[name] = adapter.dump_python(items, mode="json")
        (target / "github.json").write_text(json.dumps(document, indent=1) + "\n")
        (target / "refs.fast-export").write_bytes(export(repo.storage.git.path, "--all"))


def record_local(scratch, zygote, target):
    """The first story has passed. The second has failed its gate in the run's last iteration."""
    agent = Agent(scratch / "agent")
    laptop = Laptop(scratch, agent, zygote).init()
    config = laptop.read(".ralph/config.toml").partition("\n")[2]
    laptop.write({".ralph/config.toml": config, "prd.json": prd("One", "Two")})
    laptop.git("add", "--all")
    laptop.git("commit", "--quiet", "--amend", "-m", "Start")
    agent.once("story", "echo half > half.txt", "echo BROKEN > widget.txt", story="US-2")
    laptop.expect(1, "run", "--max-iterations", "2", "--agent-command", agent.command)
    (record,) = (laptop.path / ".git/ralph/loops").iterdir()
    shutil.copy(record, target)
    (target / "refs.fast-export").write_bytes(export(laptop.path / ".git", "--branches"))


def main(folder):
    with tempfile.TemporaryDirectory() as temporary:
        zygote = Zygote(Path(temporary))
        try:
            for play in (open_ticket, run_under_way, saved_patch, question, ready, None):
                name = play.__name__.replace("_", "-") if play else "local"
                scratch, target = Path(temporary, name), folder / name
                for path in (scratch, target):
                    path.mkdir(exist_ok=True)
                record_on_github(play, scratch, zygote, target) if play else record_local(scratch, zygote, target)
        finally:
            zygote.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
