"""What the recorders of all formats share. It must run with the test rig of each release that they name."""

import json
import subprocess
import tempfile
from pathlib import Path

from pydantic import ConfigDict, TypeAdapter

from tests.rig.agent import Agent
from tests.rig.github import GitHub
from tests.rig.laptop import Laptop
from tests.rig.zygote import Zygote


def export(git_dir, *refs):
    return subprocess.check_output(["git", f"--git-dir={git_dir}", "fast-export", *refs])


def dump_github(models, github, target):
    site, repo = github.site, github.repo
    for run in repo.runs:
        run.log = run.summary = ""
    document = {"now": site.now().isoformat(), "next_id": site.next_id(), "workflows": repo.workflows}
    for name, kind in (("issues", models.Issue), ("runs", models.Run), ("artifacts", models.Artifact)):
        items = list(repo.issues.values() if name == "issues" else getattr(repo, name))
        adapter = TypeAdapter(list[kind], config=ConfigDict(ser_json_bytes="base64"))
        document[name] = adapter.dump_python(items, mode="json", exclude={"__all__": {"interrupt"}})
    (target / "github.json").write_text(json.dumps(document, indent=1) + "\n")
    (target / "refs.fast-export").write_bytes(export(repo.storage.git.path, "--all"))


def record(folder, serving, on_github, on_laptop, save_github, save_laptop):
    """Run each play, and save what it leaves in a folder of its name. Releases keep `serving` in different modules."""
    with tempfile.TemporaryDirectory() as temporary:
        zygote = Zygote(Path(temporary))
        try:
            for play in (*on_github, *on_laptop):
                name = play.__name__.replace("_", "-")
                scratch, target = Path(temporary, name).resolve(), folder / name
                target.mkdir(parents=True, exist_ok=True)
                agent = Agent(scratch / "agent")
                if play in on_laptop:
                    play(laptop := Laptop(scratch, agent, zygote).init(), agent)
                    save_laptop(laptop, target)
                    continue
                with serving(scratch / "site") as site:
                    play(github := GitHub(site, agent, zygote), agent)
                    save_github(github, target)
        finally:
            zygote.close()
