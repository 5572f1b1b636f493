"""`ralph init` as a process, in a real checkout, against the fake GitHub."""

import io
import re
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ralph_bot.config import Config
from ralph_bot.errors import BadInput
from ralph_bot.onboarding.console import Console
from ralph_bot.onboarding.init.file_changes import plan_changes
from ralph_bot.onboarding.init.options import InitOptions, model_keys
from tests.rig import ROOT
from tests.rig.browser import click_through
from tests.rig.checkout import SOURCE, Checkout
from tests.rig.fake_helpers import is_write

MAIN, RELAY, SWEEP, BASE = (f".github/workflows/ralph{end}.yml" for end in ("", "-relay", "-sweep", "-base"))
CONFIG = ".ralph/config.toml"
PROJECT = {
    "package.json": '{"scripts": {"test": "vitest run"}}',
    ".github/workflows/ci.yml": "name: CI\non: pull_request\n",
}
SERVER = "https://ralph.example.com"


@pytest.fixture
def checkout(tmp_path, zygote):
    return Checkout(tmp_path / "project", zygote, PROJECT)


def test_a_first_run_sets_everything_up_and_a_second_changes_nothing(checkout, github):
    github.repo.labels.add("Ralph")
    dry = checkout.connect(github).init("--dry-run", OPENAI_API_KEY="made-up-key")
    assert '+cmd = "npm run test"' in dry.output and "store the secret OPENAI_API_KEY in acme/app" in dry.words
    assert checkout.files == PROJECT and not any(is_write(exchange) for exchange in github.site.traffic)

    first = checkout.init(OPENAI_API_KEY="made-up-key")
    written = checkout.files
    assert written.keys() - PROJECT.keys() == {MAIN, RELAY, SWEEP, BASE, CONFIG}
    assert 'agent = "codex"' in written[CONFIG]
    assert checkout.workflow("ralph-relay.yml")["on"]["workflow_run"]["workflows"] == ["CI"]
    assert {"Ralph", "ralph:plan-first", "ralph:needs-help"} <= github.repo.labels
    assert "made-up-key" not in f"{dry} {first} {written} {github.site.traffic}"
    assert "Recommended: run `ralph init --app`. Your CI (CI)" in first.words and "first commit" in first.words

    github.repo.secrets["RALPH_PUSH_TOKEN"] = "made-up-token"
    second = checkout.init(OPENAI_API_KEY="another-key", ANTHROPIC_API_KEY="a-third-key")
    assert checkout.files == written
    assert github.repo.secrets == {"OPENAI_API_KEY": "made-up-key", "RALPH_PUSH_TOKEN": "made-up-token"}
    assert "up to date" in second.output and "--app" not in second.output


def test_only_a_private_repositorys_relay_hears_of_labels_through_pull_request_target(checkout, github):
    def hears_labels():
        triggers = checkout.workflow("ralph-relay.yml")["on"]
        return [event for event, filters in triggers.items() if "labeled" in filters["types"]]

    checkout.init()
    assert hears_labels() == ["pull_request"]
    checkout.connect(github).init()
    assert hears_labels() == ["pull_request_target"]
    checkout.init(GH_TOKEN="")
    assert hears_labels() == ["pull_request_target"]
    github.settings.private = False
    checkout.init()
    assert hears_labels() == ["pull_request"]


@pytest.mark.parametrize(("formatter", "is_advised"), [("prettier --write .", True), ("eslint --fix", False)])
def test_a_formatter_that_reads_workflows_is_to_run_before_the_commit(checkout, formatter, is_advised):
    checkout.write({"package.json": f'{{"scripts": {{"format": "{formatter}"}}}}'})
    assert ("format them (`npm run format`), commit them" in checkout.init().words) is is_advised


def test_an_upgrade_renews_ralphs_parts_and_keeps_the_users(checkout):
    assert "then `ralph init`, to create the labels and store ANTHROPIC_API_KEY" in checkout.init().words
    own = "    runs-on: [self-hosted, big] # ours\n    services:\n      postgres:\n        image: postgres:17\n"
    step = "      # For the browser tests.\n      - run: npx playwright install\n      - uses: acme/ralph/actions/work"
    checkout.edit(MAIN, "    runs-on: ubuntu-latest\n", own)
    checkout.edit(MAIN, "      - uses: acme/ralph/actions/work", step)
    checkout.edit(MAIN, "      actions: read\n", "      actions: read\n      packages: read\n")
    checkout.edit(MAIN, "        env:\n", "        env:\n          LICENCE: ${{ secrets.OUR_LICENCE }}\n")
    checkout.edit(MAIN, "secrets.RALPH_PUSH_TOKEN", "secrets.OUR_TOKEN")
    checkout.edit(RELAY, "      - CI\n", "      - CI\n      - Elsewhere\n")
    checkout.edit(BASE, "      - main\n", "      - main\n      - release/*\n")
    checkout.edit(SWEEP, "7-59/10", "7,37")
    checkout.edit(CONFIG, "# gate_secrets = []", 'gate_secrets = ["NPM_TOKEN"]')
    checkout.write({".github/workflows/lint.yml": "name: Lint\non: push\n"})
    key, old, new = "${{ secrets.ANTHROPIC_API_KEY }}\n", "a" * 40, "b" * 40
    expected = {name: text.replace(old, new) for name, text in checkout.files.items()}
    expected[MAIN] = expected[MAIN].replace(key, key + "          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}\n")
    expected[RELAY] = expected[RELAY].replace("- Elsewhere\n", "- Elsewhere\n      - Lint\n")
    expected[SWEEP] = expected[SWEEP].replace("- CI\n", "- CI\n      - Lint\n")
    checkout.edit(MAIN, "      issues: read\n", "      issues: write\n")
    checkout.edit(MAIN, "cache-mode: read", "cache-mode: write")
    checkout.edit(MAIN, "persist-credentials: false", "persist-credentials: true")
    checkout.edit(MAIN, "labeled, unlabeled", "labeled")

    ran = checkout.run("--yes", "--source", f"acme/ralph@{new}")

    assert checkout.files == expected
    assert "The work job gets the secret LICENCE, and both the agent and the gates can read it." in ran.words


def test_a_repository_moves_to_a_server_and_another_agent_and_back(checkout):
    checkout.init()
    before = checkout.files

    checkout.init("--server", f"{SERVER}/", "--agent", "gemini")
    assert "The files are up to date." in checkout.init().output
    assert not {RELAY, SWEEP, BASE} & checkout.files.keys()
    assert re.findall(r"secrets\.(\w+)", checkout.files[MAIN]) == ["GEMINI_API_KEY"]
    assert checkout.workflow()["jobs"]["steer"]["steps"][0]["with"]["token-url"] == f"{SERVER}/token"

    checkout.init("--no-server", "--agent", "claude")
    assert checkout.files == before


def test_nothing_is_written_without_a_yes_or_with_a_token_that_cannot_finish(checkout, github):
    unanswered = checkout.run("--source", SOURCE)
    assert unanswered.code == 2 and "Pass --yes" in unanswered.output
    refused = checkout.connect(github, "tina").run("--yes", "--source", SOURCE)
    assert refused.code == 1 and "set GH_TOKEN to a token that may write its issues and secrets" in refused.output
    assert checkout.files == PROJECT


@pytest.mark.parametrize(
    ("config", "wired", "expected"),
    [
        ({"agent": "codex"}, ["ANTHROPIC_API_KEY"], ["OPENAI_API_KEY"]),
        ({"agent": "claude"}, ["CLAUDE_CODE_OAUTH_TOKEN"], ["CLAUDE_CODE_OAUTH_TOKEN"]),
        ({"agent": "claude", "allowed_agents": ["gemini"]}, [], ["ANTHROPIC_API_KEY", "GOOGLE_API_KEY"]),
        ({}, ["OPENAI_API_KEY", "ANTHROPIC_API_KEY"], ["OPENAI_API_KEY", "ANTHROPIC_API_KEY"]),
        ({}, [], ["GOOGLE_API_KEY"]),
        ({"agent_command": "aider"}, ["OPENAI_API_KEY"], ["OPENAI_API_KEY"]),
        ({"agent_command": "aider"}, [], []),
    ],
)
def test_the_work_job_gets_only_the_keys_of_its_agents(config, wired, expected):
    assert model_keys(InitOptions(Path()), Config(**config), wired, {"GOOGLE_API_KEY": "made-up"}) == expected


def test_an_ignored_configuration_is_pointed_out(checkout, fake_bwrap):
    fake_bwrap()
    checkout.write({".gitignore": ".ralph/\n"})
    (warning,) = plan_changes(checkout.path, InitOptions(checkout.path, source=SOURCE), Console(may_ask=False)).warnings
    assert warning.startswith("git ignores .ralph/config.toml")


def test_ralph_zeros_configuration_is_not_shadowed(checkout):
    checkout.write({"ralph.json": '{"agent_command": "amp", "quality_gates": {"test": {"cmd": "true"}}}'})
    checkout.init()
    assert CONFIG not in checkout.files and "env" not in checkout.workflow()["jobs"]["work"]["steps"][-1]


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({}, {"source": "ralph"}, "as OWNER/REPO@REF"),
        ({}, {"source": "acme/ralph@v1 # x"}, "as OWNER/REPO@REF"),
        ({}, {"agent": "hal"}, "Pass one of: claude"),
        ({}, {"server": "http://ralph.example.com"}, "takes the https address"),
        ({}, {"keys": ("sk-made-up",)}, "a secret's name, such as NPM_TOKEN, and not its value"),
        ({CONFIG: 'gate_secrets = ["RALPH_PUSH_TOKEN"]'}, {}, "with which the agent could write to GitHub"),
        ({CONFIG: "max_iteration = 3"}, {}, "Did you mean `max_iterations`"),
        ({CONFIG: "#" * (1024 * 1024 + 1)}, {}, "config.toml is larger than 1 MB"),
        ({MAIN: "on: [push\njobs:"}, {}, "ralph.yml is not valid YAML at line 2"),
        ({MAIN: "on: {push: }\njobs: {build: {}}"}, {}, "ralph.yml has no job `work`"),
        ({f"{MAIN}/x": ""}, {}, "ralph.yml cannot be read"),
    ],
)
def test_bad_input_is_explained(checkout, files, options, message):
    checkout.write(files)
    with pytest.raises(BadInput, match=re.escape(message)):
        plan_changes(checkout.path, InitOptions(checkout.path, **{"source": SOURCE, **options}), Console(may_ask=False))


def with_an_app(checkout, *options):
    checkout.log.touch()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(checkout.run, "--yes", "--source", SOURCE, "--app", *options)
        while not (page := re.search(r"Open (http://127\S+)\s", checkout.log.read_text())):
            assert not running.done(), running.result()
            time.sleep(0.02)
        click_through(page[1])
        return running.result(), {path.name: path for path in checkout.path.parent.glob(".config/ralph/*/*")}


def test_an_apps_credentials_become_secrets(checkout, github):
    ran, kept = with_an_app(checkout.connect(github))
    assert (ran.code, kept) == (0, {}), ran.output
    assert github.repo.secrets["RALPH_APP_ID"].isdigit() and "PRIVATE KEY" in github.repo.secrets["RALPH_PRIVATE_KEY"]
    assert "PRIVATE KEY" not in ran.output and "Recommended" not in ran.output
    assert "has an App already" in checkout.run("--yes", "--source", SOURCE, "--app").output


def test_an_apps_key_is_not_lost_if_it_cannot_be_stored(checkout, github):
    github.fail("PUT", "actions/secrets", 403, message="Forbidden")
    ran, kept = with_an_app(checkout.connect(github))
    key = kept["private-key.pem"]
    assert ran.code == 1 and str(key) in ran.output
    assert "PRIVATE KEY" in key.read_text() and key.stat().st_mode & 0o777 == 0o600


def test_a_servers_key_stays_out_of_the_repository(checkout, github):
    ran, kept = with_an_app(checkout.connect(github), "--server", SERVER)
    assert (ran.code, github.repo.secrets) == (0, {}), ran.output
    assert re.search(r"(?m)^RALPH_WEBHOOK_SECRET=\w+", kept["server.env"].read_text())


def test_the_manuals_example_survives_an_upgrade(checkout, fake_bwrap):
    fake_bwrap()
    manual = (ROOT / "docs/hosting.md").read_text()
    job, config = (re.search(rf"(?s)```{kind}\n(.*?)```", manual)[1] for kind in ("yaml", "toml"))
    checkout.init()
    own_job = re.search(r"(?s)  work:\n.*?\n(?=\n)", checkout.files[MAIN])[0]
    checkout.edit(MAIN, own_job, job.replace("OWNER/REPO", "acme/ralph").replace("@REF", "@" + "a" * 40))
    checkout.write({CONFIG: config})

    drafted = plan_changes(checkout.path, InitOptions(checkout.path, source=SOURCE), Console(may_ask=False))

    assert ({change.verb for change in drafted.changes}, drafted.warnings) == ({"keep"}, [])


def test_a_custom_agents_key_is_named_in_the_configuration_and_stays_in_the_workflow(checkout):
    first = checkout.init("--agent-command", "acme --yes", "--key", "ACME_LOGIN")
    checkout.init()

    assert 'agent_secrets = ["ACME_LOGIN"]' in checkout.files[CONFIG]
    assert list(checkout.workflow()["jobs"]["work"]["steps"][-1]["env"]) == ["ACME_LOGIN"]
    assert "can read it" not in first.words


@pytest.mark.parametrize("existing", [{}, {CONFIG: 'agent = "codex"\n[quality_gates]\ntest = "true"\n'}])
def test_a_custom_agent_gets_a_limit_on_calls_instead_of_money(checkout, existing):
    checkout.write(existing)

    said = checkout.init("--agent-command", "acme --yes").words

    assert tomllib.loads(checkout.files[CONFIG])["max_calls_per_hour"] == 20
    assert "max_cost_usd" not in checkout.files[CONFIG]
    assert "the limits on money and tokens do not apply" in said


READS = dict.fromkeys(("contents", "actions", "issues", "pull-requests"), "read")


def work_permissions(checkout):
    return checkout.workflow()["jobs"]["work"]["permissions"]


def test_the_work_job_keeps_its_oidc_token_until_there_is_a_server(checkout):
    checkout.init()
    checkout.edit(MAIN, "      contents: read\n", "      contents: read\n      id-token: write # for Bedrock\n")
    before = checkout.files

    assert "id-token" not in checkout.init().output
    assert checkout.files == before

    assert "`id-token: write` is removed from the work job" in checkout.init("--server", SERVER).words
    assert work_permissions(checkout) == READS


def test_the_work_job_may_call_copilot_only_if_the_configuration_says_so(checkout):
    checkout.write({CONFIG: 'agent = "copilot"\ncopilot_uses_job_token = true\n'})
    checkout.init()
    assert "up to date" in checkout.init().output
    assert work_permissions(checkout) == {**READS, "copilot-requests": "write"}

    checkout.edit(CONFIG, "true", "false")
    assert "To keep it, set `copilot_uses_job_token = true`." in checkout.init().words
    assert work_permissions(checkout) == READS


def test_a_terminal_without_unicode_still_gets_the_proposal(monkeypatch):
    monkeypatch.setattr("sys.stdout", terminal := io.TextIOWrapper(io.BytesIO(), "ascii"))
    Console(may_ask=False).say("npm test -- --grep café")
    assert terminal.buffer.getvalue() == b"npm test -- --grep caf\\xe9\n"
