"""A repository for `ralph doctor` to examine, in this process."""

import os
import re
import subprocess

import pytest

from ralph_bot.cli import main
from ralph_bot.fake_github.models import Token
from ralph_bot.git.objects import ABSENT
from ralph_bot.onboarding.init.workflows import WorkflowSettings, render_workflows
from ralph_bot.onboarding.source import ActionSource
from tests.rig.fake_settings import policy_of
from tests.rig.github import ALICE, publish_source


def workflows(**settings):
    rendered = render_workflows(
        WorkflowSettings(ActionSource("tools/ralph", "a" * 40), **{"secrets": ["ANTHROPIC_API_KEY"], **settings})
    )
    return {f".github/workflows/{name}": text for name, text in rendered.items()}


class Patient:
    """A repository that has its label and its model key, and a folder from which to examine it."""

    def __init__(self, site, folder, monkeypatch, capsys):
        self.site, self.folder, self.env, self._capsys = site, folder, monkeypatch, capsys
        self.repo = site.create_repo("acme/app")
        self.repo.roles |= {"alice": "admin", "tina": "triage"}
        self.repo.labels.add("ralph")
        self.repo.secrets["ANTHROPIC_API_KEY"] = "key"
        self.source = publish_source(site)
        self.policy = policy_of(self.repo)
        folder.mkdir()
        monkeypatch.chdir(folder)
        for name in [name for name in os.environ if name.startswith(("GH_", "GITHUB_", "RALPH_", "COLUMNS"))]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("GH_CONFIG_DIR", str(folder))
        monkeypatch.setenv("COLUMNS", "1000")
        monkeypatch.setenv("RALPH_GITHUB_API_URL", site.api_url)
        self.sign_in("alice")

    def sign_in(self, login):
        self.env.setenv("GH_TOKEN", self.site.issue_token(Token(login)))

    def push(self, files):
        objects, parent = self.repo.storage.objects, self.repo.head()
        written = {path: text.encode() for path, text in files.items() if text is not None}
        tree = objects.with_files(parent or objects.commit_files(written, None, "Start\n", ALICE), written)
        if removed := [(path, ABSENT, "0" * 40) for path in files.keys() - written.keys()]:
            tree = objects.edited_tree(tree, removed)
        commit = objects.commit(tree, [parent] if parent else [], "Change\n", ALICE)
        self.repo.set_branch(Token("alice"), "main", commit)

    def git(self, *arguments):
        return subprocess.run(["git", *arguments], check=True, capture_output=True, text=True).stdout

    def examine(self, *options, repo="acme/app"):
        """What it printed for each topic, with the marks. It must exit 1 exactly if something failed."""
        with pytest.raises(SystemExit) as stop:
            main(["doctor", "--repo", repo, *options])
        self.printed, topics = self._capsys.readouterr().out, {}
        for mark, topic, text in re.findall(r"(?m)^(\S+) +(.{15})(.*(?:\n {21}.*)*)", self.printed.split("\n\n")[0]):
            topics[topic.strip()] = f"{topics.get(topic.strip(), '')}\n{mark} {' '.join(text.split())}".strip()
        assert stop.value.code == bool(re.search(r"(?m)^FAIL", self.printed)), self.printed
        return topics
