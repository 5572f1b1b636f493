"""Installations that an earlier release's own `ralph init` made, upgraded by the changelog's steps."""

import re
from types import SimpleNamespace

import pytest

from ralph_bot.fake_github.demo_setup import APP
from tests.rig import release
from tests.rig.act import ActRunner
from tests.rig.checkout import SOURCE, Checkout
from tests.rig.github import stories
from tests.rig.laptop import prd

CONFIG, WORKFLOW = ".ralph/config.toml", ".github/workflows/ralph.yml"
OLD_SOURCE = "acme/ralph@" + "b" * 40
# It never runs sudo. a684459 sees the word, and writes `confine = false`.
NEEDS_ROOT = "test -d / || sudo apt-get install libexample"
AGENT = """\
if [ "$RALPH_STEP" = story ]; then
  if [ -e {private} ]; then echo unconfined; else echo confined; fi > "$RALPH_STORY_ID.txt"
fi
echo '{{"outcome": "done", "summary": "Fine.", "unmet": []}}'
"""

pytestmark = pytest.mark.parametrize(
    ("commit", "setup", "was"),
    [
        pytest.param(release.FORMAT_1, "true", "unconfined", id="a335570"),
        pytest.param(release.FORMAT_2, "true", "confined", id="a684459"),
        pytest.param(release.FORMAT_2, NEEDS_ROOT, "unconfined", id="a684459-with-sudo"),
    ],
)


@pytest.fixture
def old(tmp_path, commit):
    return release.launcher(release.files_of(commit, tmp_path / "release"))


@pytest.fixture
def installed(tmp_path, old, setup):
    (private := tmp_path / "private.txt").touch()
    files = {
        "Makefile": f"setup:\n\t{setup}\ntest:\n\tsh test.sh\n",
        "test.sh": "true\n",
        "agent.sh": AGENT.format(private=private),
    }
    checkout = Checkout(tmp_path / "installed", SimpleNamespace(launch=old), files)
    checkout.init("--source", OLD_SOURCE, "--agent-command", "sh agent.sh")
    return checkout.files


def upgraded(files, folder, zygote, *keys):
    checkout = Checkout(folder / "upgraded", zygote, files)
    checkout.init()
    config = re.sub(r"(?m)^confine = false\n", "", checkout.files[CONFIG])
    checkout.write({CONFIG: "\n".join([*keys, config])})
    if NEEDS_ROOT in files["Makefile"]:
        checkout.edit("Makefile", NEEDS_ROOT, "true")
        checkout.edit(WORKFLOW, step := "      - uses: acme/ralph/actions/work", f"      - run: {NEEDS_ROOT}\n{step}")
    return checkout.files


@pytest.mark.timeout(1200)
@pytest.mark.comments("ready")
def test_a_loop_on_actions_continues_confined_and_ends_ready(github, zygote, tmp_path, installed, old, was):
    github.runner.launch, github.runner.env = old, github.plain_env | {"RALPH_CHECKS_POLL": "0"}
    github.push(installed)
    issue = github.open_issue(stories(3))
    github.run_next()
    github.run_next()

    files = upgraded(installed, tmp_path, zygote, "checks_grace = 0")
    github.push(files)
    github.repo.secrets["RALPH_PUSH_TOKEN"] = github.site.issue_token(APP)
    runner = ActRunner(github, tmp_path / "act")
    while run := github.runner.queued(ci=False):
        runner.execute(run)
        assert run.conclusion == "success", run.log

    assert OLD_SOURCE[-40:] not in "".join(files.values()) and SOURCE[-40:] in files[WORKFLOW]
    assert issue.status == "ready", issue.status_comment
    # The second story was dispatched before the upgrade, so it still has the old configuration.
    ran = [github.repo.storage.objects.file(issue.branch, f"US-00{n}.txt").decode().strip() for n in (1, 3)]
    assert ran == [was, "confined"]


def test_a_local_loop_continues_confined_and_ends_ready(laptop, zygote, tmp_path, installed, old, was, local_server):
    del laptop.env["RALPH_CONFINE"]
    laptop.env["SERVICE_URL"] = local_server.url
    port = f"allowed_ports = [{local_server.url.rpartition(':')[2]}]"
    installed = installed | {"test.sh": 'curl --fail --silent "${SERVICE_URL:?}"\n'}
    installed[CONFIG] = installed[CONFIG].replace("# allowed_ports = [5432]", port)
    laptop.commit({**installed, "prd.json": prd("One", "Two")})
    old(["run", "--once"], laptop.env, laptop.path, log := tmp_path / "old.log")
    assert laptop.ticks == [True, False], log.read_text()

    keys = ['pass_env = ["SERVICE_URL"]', *([] if port in installed[CONFIG] else [port])]
    laptop.commit(upgraded(installed, tmp_path, zygote, *keys))
    laptop.expect(0, "run")

    assert laptop.status()["status"] == "complete"
    assert [laptop.read(f"US-{n}.txt").strip() for n in (1, 2)] == [was, "confined"]
