"""The page that creates the App, in headless Chromium. Its screenshots are left in pytest's tmp_path."""

import json
import subprocess
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from ralph_bot.fake_github.models import Token
from ralph_bot.github.repo_address import RepoAddress
from ralph_bot.onboarding.init.manifest import create_app
from tests.rig.conformance import faults

HERE = Path(__file__).parent


def test_a_person_creates_and_installs_the_app_and_a_wrong_state_is_refused(site, tmp_path):
    site.create_repo("acme/app")
    place, token, prepared = RepoAddress.at("acme/app", site.api_url), site.issue_token(Token("alice")), Future()
    with ThreadPoolExecutor() as pool:
        result = pool.submit(create_app, place, print, token=token, open_browser=prepared.set_result, timeout=200)
        script = ["node", HERE / "manifest_page.cjs", HERE.parents[1] / ".tools", prepared.result(60), tmp_path]
        seen = json.loads(subprocess.run(script, check=True, stdout=subprocess.PIPE, timeout=300).stdout)

    assert "Contents\tWrite" in seen["create"]
    assert "It has no webhook" in seen["create"]
    assert "This link is not from this set-up" in seen["refused"]
    assert "Only select repositories" in seen["install"]
    assert "ralph-for-acme is installed" in seen["done"]
    assert seen["errors"] == []

    (_, app), credentials = site.apps, result.result()
    assert (credentials.app_id, credentials.private_key, credentials.webhook_secret) == (str(app.id), app.pem, None)
    assert app.permissions == {"contents": "write", "pull_requests": "write", "metadata": "read"}
    assert [installation.repos for installation in app.installations] == [["acme/app"]]
    assert sum("conversions" in exchange.path for exchange in site.traffic) == 1
    assert faults(site.traffic) == []
