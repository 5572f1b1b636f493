"""`ralph demo` as a person runs it."""

import os
import subprocess
import sys
from pathlib import Path

from tests.rig.laptop import UNCONFINED

COMMAND = [sys.executable, "-P", "-m", "ralph_bot", "demo"]
ISSUE = "# Greet\n\n### US-001: Say hello\n\nAcceptance criteria:\n\n- hello.txt exists\n"
AGENT = """if [ $RALPH_STEP = review ]; then echo '{"summary": "Fine.", "unmet": []}'; else echo hi > hello.txt; fi"""


def environment(home):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"
    return {"PATH": path, "HOME": str(home), "LANG": "C.UTF-8", **UNCONFINED}


def demo(folder, *arguments, **variables):
    """An empty RALPH_CONFINE leaves confinement to the configuration."""
    env = environment(folder) | variables
    return subprocess.run([*COMMAND, *arguments], cwd=folder, env=env, capture_output=True, text=True)


def without_bubblewrap(folder):
    """The variables of a shell that has every program of this machine but `bwrap`, and no setting of Ralph's."""
    folder.mkdir(exist_ok=True)
    for program in Path("/usr/bin").iterdir():
        if program.name != "bwrap":
            (folder / program.name).symlink_to(program)
    return {"PATH": str(folder), "RALPH_CONFINE": ""}


def git(folder, *arguments):
    identity = ["-c", "user.name=Alice", "-c", "user.email=alice@example.com"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=folder, env=environment(folder), text=True)


def own_project(folder):
    """A repository on `trunk` with uncommitted work, and an issue beside it. Gives the flags that name them."""
    (project := folder / "project").mkdir()
    (project / "README.md").write_text("# Mine\n")
    for command in (["init", "-qb", "trunk"], ["add", "."], ["commit", "-qm", "Start"]):
        git(project, *command)
    (project / "draft.txt").write_text("Not committed\n")
    (folder / "issue.md").write_text(ISSUE)
    return ["--repo", "project", "--issue", "issue.md"]
