import os
import subprocess

import pytest

from ralph_bot.github.repo_address import RepoAddress
from ralph_bot.onboarding.connection import address_of_url, find_address, find_token
from ralph_bot.onboarding.source import ActionSource, source_of

CLOUD = "https://api.github.com"


@pytest.fixture(autouse=True)
def no_github_variables(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("GH_", "GITHUB_", "RALPH_"))]:
        monkeypatch.delenv(name)


def git(folder, *arguments):
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=folder, text=True).strip()


@pytest.mark.parametrize(
    ("url", "api_url"),
    [
        ("https://user:secret@github.com/acme/app.git", CLOUD),
        ("git@github.com:acme/app.git", CLOUD),
        ("git@github.com-work:acme/app", CLOUD),
        ("ssh://git@ssh.github.com:443/acme/app.git", CLOUD),
        ("ssh://git@git.example.com:2222/acme/app.git", "https://git.example.com/api/v3"),
        ("https://git.example.com:8443/acme/app/", "https://git.example.com:8443/api/v3"),
        ("https://acme.ghe.com/acme/app", "https://api.acme.ghe.com"),
        ("https://github.com:port/acme/app", None),
        ("https://example.com/a/b/c", None),
        ("/srv/app.git", None),
    ],
)
def test_a_remote_names_its_github(url, api_url):
    assert address_of_url(url) == (api_url and RepoAddress.at("acme/app", api_url))


def test_the_option_wins_over_origin_and_origin_over_other_remotes(tmp_path):
    git(tmp_path, "init", "--quiet")
    git(tmp_path, "remote", "add", "fork", "git@github.com:alice/app.git")
    git(tmp_path, "remote", "add", "origin", "git@git.example.com:acme/app.git")
    assert find_address(tmp_path).url == "https://git.example.com/acme/app"
    assert find_address(tmp_path, "acme/other").url == "https://git.example.com/acme/other"


def test_a_token_for_github_com_goes_to_no_other_host(tmp_path, monkeypatch):
    (tmp_path / "gh").write_text('#!/bin/sh\n[ "$*" = "auth token --hostname github.com" ] && echo from-gh\n')
    (tmp_path / "gh").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    cloud, other = RepoAddress("acme/app"), RepoAddress.at("acme/app", "https://git.example.com/api/v3")
    assert find_token(cloud) == "from-gh"
    monkeypatch.setenv("GH_TOKEN", "for-the-cloud")
    assert (find_token(cloud), find_token(other)) == ("for-the-cloud", None)
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", "for-the-server")
    assert (find_token(cloud), find_token(other)) == ("for-the-cloud", "for-the-server")


@pytest.mark.parametrize(
    ("url", "commit", "source"),
    [
        ("https://github.com/acme/ralph.git", "abc", ActionSource("acme/ralph", "abc")),
        ("ssh://git@github.com/acme/ralph", "abc", ActionSource("acme/ralph", "abc")),
        ("https://github.com/acme/ralph/archive/refs/tags/v1.zip", None, ActionSource("acme/ralph", "v1")),
        ("https://example.com/wheels/ralph_bot-1-py3-none-any.whl", None, None),
        ("", None, None),
        ("https://gitlab.com/team/ralph.git", "abc", None),
        ("https://gitlab.com/team/ralph/archive/v1.zip", None, None),
        ("ssh://git@gitlab/team/ralph", "abc", None),
        ("https://github.acme.example/team/ralph", "abc", None),
    ],
)
def test_the_source_is_where_ralph_was_installed_from(url, commit, source):
    assert source_of(url, commit, "https://github.com") == source


def test_a_project_on_an_enterprise_server_takes_only_a_source_there():
    server = "https://github.acme.example"
    assert source_of(f"{server}/team/ralph", "abc", server) == ActionSource("team/ralph", "abc")
    assert source_of("https://github.com/team/ralph", "abc", server) is None


def test_a_checkout_is_a_source_once_the_installed_commit_is_pushed_to_github(tmp_path):
    git(tmp_path, "init", "--quiet")
    git(tmp_path, "remote", "add", "origin", "git@gitlab.com:team/ralph.git")
    git(tmp_path, "remote", "add", "mirror", "git@github.com:acme/ralph.git")
    git(tmp_path, "commit", "--quiet", "--allow-empty", "-m", "Start")
    installed = git(tmp_path, "rev-parse", "HEAD")
    git(tmp_path, "commit", "--quiet", "--allow-empty", "-m", "Later")
    git(tmp_path, "update-ref", "refs/remotes/origin/main", "HEAD")
    assert source_of(tmp_path.as_uri(), installed, "https://github.com") is None
    git(tmp_path, "update-ref", "refs/remotes/mirror/main", "HEAD")
    assert source_of(tmp_path.as_uri(), installed, "https://github.com") == ActionSource("acme/ralph", installed)
    assert source_of(tmp_path.as_uri(), None, "https://github.com") is None
