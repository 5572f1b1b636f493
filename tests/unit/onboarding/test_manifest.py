"""Creating the App, where no browser is needed. tests/real/test_manifest_page.py uses one."""

import json
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import pytest
import requests

from ralph_bot.errors import BadInput, RalphError
from ralph_bot.fake_github.models import Token
from ralph_bot.github.app import SERVER_PERMISSIONS
from ralph_bot.github.repo_address import RepoAddress
from ralph_bot.onboarding.init.manifest import create_app
from tests.rig.browser import click_through, run_task


@contextmanager
def creating(site, repo="acme/app", login="alice", interrupts=False, **options):
    """Gives the first page, what was said, and the credentials to come."""
    site.create_repo(repo).roles["alice"] = "admin"
    prepared, said, token = Future(), [], site.issue_token(Token(login)) if login else ""
    seen_enough = Event()

    def say(line):
        said.append(line)
        if interrupts and line.startswith("Waiting"):
            seen_enough.wait(60)
            raise KeyboardInterrupt

    with ThreadPoolExecutor() as pool:
        options |= {"token": token, "open_browser": prepared.set_result}
        result = pool.submit(create_app, RepoAddress.at(repo, site.api_url), say, timeout=60, **options)
        yield run_task(prepared.result(60)), said, result
        seen_enough.set()


def test_a_server_gets_its_webhook_events_and_permissions_in_a_personal_account(site):
    with creating(site, "alice/app", server_url="https://ralph.example.com/") as (page, said, result):
        assert [address.partition("?")[0] for address, _ in page.forms] == [f"{site.url}/settings/apps/new"]
        click_through(page.url)

    (app,), credentials = site.apps, result.result()
    assert app.webhook_url == "https://ralph.example.com/webhook"
    assert app.permissions == {**SERVER_PERMISSIONS, "metadata": "read"}
    assert {"issues", "issue_comment", "workflow_run"} <= set(app.events)
    assert (credentials.private_key, credentials.webhook_secret) == (app.pem, app.webhook_secret)
    assert said[-1] == "The App is installed on alice/app."
    assert "PRIVATE KEY" not in repr(credentials) + "".join(said)


def test_only_this_set_ups_link_counts_a_failed_exchange_can_be_retried_and_the_key_outlives_ctrl_c(site):
    with creating(site, login=None, interrupts=True) as (page, said, result):
        in_organization, personal = page.forms
        assert "/organizations/acme/" in in_organization[0]
        assert json.loads(personal[1]["manifest"]).keys().isdisjoint({"hook_attributes", "default_events"})
        assert run_task(page.url.rpartition("/")[0]).status == 404

        back = requests.post(*page.submit(1).forms[0], allow_redirects=False).headers["Location"]
        for forged in (back.partition("&state")[0], f"{back}x", f"{back}é"):
            assert run_task(forged).status == 403
        assert not any("conversions" in exchange.path for exchange in site.traffic)
        assert "Reload this page" in run_task(back.replace("code=", "code=0")).text
        assert "First transfer it to acme" in run_task(back).text
        assert run_task(back).links == [f"{site.url}/apps/ralph-for-acme/installations/new"]

    assert result.result().private_key == site.apps[0].pem
    assert said[-1].startswith("The App is not installed on acme/app yet.")


def test_a_page_that_nobody_opens_or_a_bad_server_address_is_an_error(site):
    place = RepoAddress.at("acme/app", site.api_url)
    with pytest.raises(RalphError, match="No App was created"):
        create_app(place, print, open_browser=print, timeout=0)
    with pytest.raises(BadInput, match="not a server's address"):
        create_app(place, print, open_browser=print, server_url="ralph.example.com")
