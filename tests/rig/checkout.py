"""A user's checkout, in which `ralph init` runs as a process."""

import os
import shutil
import subprocess
from dataclasses import dataclass

import yaml

from ralph_bot.fake_github.models import Token

SOURCE = "acme/ralph@" + "a" * 40


@dataclass
class Ran:
    code: int
    output: str

    @property
    def words(self):
        return " ".join(self.output.split())


class Checkout:
    def __init__(self, path, zygote, files=()):
        self.path, self._zygote = path, zygote
        path.mkdir(parents=True)
        # No gh here, and so no token but the one that a test gives.
        (tools := path.parent / f"{path.name}-bin").mkdir()
        (tools / "git").symlink_to(shutil.which("git"))
        self.env = {"PATH": os.fspath(tools), "HOME": os.fspath(path.parent), "LANG": "C.UTF-8"}
        self.git("init", "--quiet")
        self.write(dict(files))

    def git(self, *arguments):
        return subprocess.check_output(["git", *arguments], cwd=self.path, env=self.env, text=True).strip()

    def commit(self):
        self.git("add", ".")
        self.git("-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "--quiet", "--message", "Change")

    def install(self, *programs):
        for name in programs:
            (self.path.parent / f"{self.path.name}-bin" / name).symlink_to(shutil.which(name))

    def connect(self, github, login="alice"):
        self.git("remote", "add", "origin", f"{github.site.url}/{github.repo.name}.git")
        self.env |= {"RALPH_GITHUB_API_URL": github.site.api_url, "GH_TOKEN": github.site.issue_token(Token(login))}
        return self

    def write(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)

    def edit(self, name, old, new):
        assert old in self.files[name]
        self.write({name: self.files[name].replace(old, new, 1)})

    @property
    def files(self):
        paths = {str(path.relative_to(self.path)): path for path in self.path.rglob("*") if path.is_file()}
        return {name: path.read_text() for name, path in paths.items() if not name.startswith(".git/")}

    def workflow(self, name="ralph.yml"):
        return yaml.load(self.files[f".github/workflows/{name}"], yaml.BaseLoader)

    @property
    def log(self):
        return self.path.parent / f"{self.path.name}.log"

    def run(self, *arguments, **env):
        self.log.write_text("")
        code = self._zygote.launch(["init", *arguments], self.env | env, self.path, self.log)
        return Ran(code, self.log.read_text())

    def init(self, *arguments, **env):
        ran = self.run("--yes", "--source", SOURCE, *arguments, **env)
        assert ran.code == 0, ran.output
        return ran
