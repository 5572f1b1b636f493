"""`ralph doctor`, against repositories with one thing wrong after another."""

import re

import pytest

from ralph_bot.fake_github.apps import install, register
from ralph_bot.fake_github.models import Token
from ralph_bot.github.app import PUSH_PERMISSIONS
from ralph_bot.loop.model.status import Reason
from ralph_bot.onboarding.workflow_file import selects
from tests.rig import ROOT
from tests.rig.fake_helpers import is_write
from tests.rig.github import publish_source
from tests.rig.patient import Patient, workflows

CONFIG, MAIN, RELAY = ".ralph/config.toml", ".github/workflows/ralph.yml", ".github/workflows/ralph-relay.yml"
CI = {".github/workflows/ci.yml": "name: C++ tests\non: [pull_request]\n"}


@pytest.fixture
def patient(site, tmp_path, monkeypatch, capsys):
    patient = Patient(site, tmp_path / "checkout", monkeypatch, capsys)
    monkeypatch.setenv("RALPH_CONFINE", "false")  # `make test` needs no bubblewrap.
    return patient


def test_a_sound_repository_passes_and_a_failing_gate_is_found_without_touching_the_checkout(patient, site):
    gates = 'setup = "touch ready"\n[quality_gates]\ntest = "rm README.md && test -e ready"\nlint = "cat README.md"\n'
    gates = gates.replace("cat README.md", "cat README.md && git cat-file -e $RALPH_BASE_SHA")
    patient.push({**workflows(), CONFIG: gates, "README.md": "# App\n"})
    patient.git("clone", "--quiet", str(patient.repo.storage.path), ".")
    (patient.folder / "README.md").write_text("Not committed\n")

    found = patient.examine()
    assert [text[:3] for text in found.values()] == ["ok "] * 15, patient.printed
    assert found["Gates"].endswith("on this machine: setup, test, lint.")
    assert not any(is_write(exchange) for exchange in site.traffic)

    more = 'red = "echo 2 tests failed; exit 3"\nexotic = "no-such-program"\nsoft = {cmd = "false", blocking = false}\n'
    patient.push({CONFIG: gates + more})
    assert "? This checkout lacks the newest commit of main" in patient.examine()["Gates"]
    patient.git("fetch", "--quiet")
    red, exotic, soft = patient.examine()["Gates"].splitlines()
    assert red.startswith("FAIL The gate red already fails on main")
    assert "exited with 3. | 2 tests failed Fix: Repair it, or set `blocking = false`" in red
    assert exotic.startswith("? The gate exotic needs a program that is not on this machine.")
    assert soft.startswith("warn The gate soft already fails")

    services = "    services: {postgres: {image: postgres}}\n    cache-mode: read"
    patient.push({MAIN: workflows()[MAIN].replace("    cache-mode: read", services)})
    patient.git("fetch", "--quiet")
    assert (
        "? The gate red exited with 3, perhaps because this machine lacks the service postgres."
        in patient.examine()["Gates"]
    )
    assert patient.git("status", "--porcelain", "--ignored") == " M README.md\n"


@pytest.mark.parametrize(
    ("fix", "finding"),
    [
        ("touch a.cache; exit 1", "ok Passed on main"),
        ("echo >> README.md", "warn `fix` rewrites files on main, which would join the first commit: README.md."),
        (f"echo >> {MAIN}", "ok Passed on main"),
        ("no-such-formatter", "? `fix` needs a program that is not on this machine."),
    ],
)
def test_a_formatter_that_would_rewrite_the_base_is_found(patient, fix, finding):
    config = f'fix = "{fix}"\n[quality_gates]\nuntouched = "git diff --exit-code HEAD"\n'
    patient.push({**workflows(), CONFIG: config, "README.md": "# App\n"})
    patient.git("clone", "--quiet", str(patient.repo.storage.path), ".")

    (found,) = patient.examine()["Gates"].splitlines()

    assert found.startswith(finding)


@pytest.mark.parametrize(("config", "times"), [("", 0), ('agent_command = "acme"', 1)])
def test_it_says_once_that_the_gateway_cannot_serve_an_agent(patient, config, times):
    patient.env.delenv("RALPH_CONFINE")
    patient.push({**workflows(), CONFIG: config})
    assert " ".join(patient.examine("--no-gates").values()).count("The gateway cannot serve") == times


def test_each_missing_piece_is_named_with_its_fix(patient, site):
    files = workflows(secrets=["ANTHROPIC_API_KEY", "NPM_TOKEN"], ci=["Old name"])
    files[MAIN] = files[MAIN].replace("      issues: write\n", "")
    patient.push({**files, **CI, CONFIG: 'base_branch = "dev"\ngate_secrets = ["DATABASE_URL"]\n'})
    repo = patient.repo
    repo.labels.clear()
    repo.secrets.clear()
    repo.workflows["ralph-relay.yml"] = repo.workflows["ralph-sweep.yml"] = False
    repo.settings.actions_may_open_pulls = False
    repo.set_branch(Token("alice"), "ralph", repo.head())
    patient.policy.allowed_actions = "selected"
    patient.repo.settings.other_rules += [
        ("*", {"type": "creation"}),
        ("main", {"type": "pull_request"}),
        ("*", {"type": "required_linear_history"}),
        ("*", {"type": "branch_name_pattern", "parameters": {"operator": "starts_with", "pattern": "feature/"}}),
        ("*", {"type": "committer_email_pattern", "parameters": {"operator": "contains", "pattern": "@"}}),
    ]

    found = patient.examine("--no-gates")

    assert "FAIL `base_branch` is dev, which does not exist" in found["Configuration"]
    assert [line.partition(" Fix: ")[0] for line in found["Workflows"].splitlines()] == [
        "FAIL The job steer in ralph.yml lacks `issues: write`.",
        "FAIL ralph-relay.yml is disabled manually.",
        "warn No ralph-base.yml watches dev, so a push there can leave a pull request ready despite conflicts.",
    ]
    assert f"FAIL Its policy does not allow tools/ralph/actions/steer@{'a' * 40}, tools/" in found["Actions"]
    assert "gh label create ralph --repo acme/app" in found["Label"]
    key, for_gates, other = found["Secrets"].splitlines()
    assert key == "FAIL The work job gets no model key. Fix: Run `gh secret set ANTHROPIC_API_KEY --repo acme/app`."
    assert "Add `DATABASE_URL: ${{ secrets.DATABASE_URL }}`" in for_gates
    assert other.startswith("warn The work job's NPM_TOKEN")
    assert f'approve pull requests" at {site.url}/acme/app/settings/actions' in found["Pull requests"]
    assert found["Identity"].startswith("warn Ralph pushes as GitHub Actions, so CI (C++ tests) will not start")
    named, creation, linear, pattern = found["Branch rules"].splitlines()
    assert named.startswith("FAIL A branch is named ralph")
    assert (creation[:4], linear[:4], pattern[:4]) == ("FAIL", "warn", "FAIL")
    assert "refuses the branch name ralph/issue-1" in pattern
    assert found["Relay"].startswith("warn It does not list C++ tests")
    assert found["Gates"].startswith("? They were not run.")


def test_an_app_is_checked_as_far_as_its_key_allows(patient, site, tmp_path):
    patient.push({**workflows(ci=["C++ tests"]), **CI})
    patient.repo.settings.actions_may_open_pulls = False
    patient.repo.secrets = {"RALPH_APP_ID": "1"}
    patient.policy.organization_secrets = ["ANTHROPIC_API_KEY"]
    patient.policy.allowed_actions, patient.policy.allowed_patterns = "selected", ["tools/ralph@*"]
    assert "RALPH_PRIVATE_KEY is missing" in patient.examine("--no-gates")["Identity"]

    patient.repo.secrets["RALPH_PRIVATE_KEY"] = "key"
    found = patient.examine("--no-gates")
    assert found["Identity"].startswith("? Ralph has an App.")
    assert {found[topic][:2] for topic in ("Actions", "Secrets", "Pull requests", "Relay")} == {"ok"}

    app = register(site, permissions=PUSH_PERMISSIONS)
    (tmp_path / "app.pem").write_text(app.pem)
    patient.env.setenv("RALPH_APP_ID", str(app.id))
    patient.env.setenv("RALPH_PRIVATE_KEY_FILE", str(tmp_path / "app.pem"))
    assert "is not installed on acme/app" in patient.examine("--no-gates")["Identity"]
    install(site, app, "acme/app")
    assert patient.examine("--no-gates")["Identity"].startswith("ok ")

    patient.push({**workflows(token_url="https://ralph.example.com/token"), RELAY: None})
    found = patient.examine("--no-gates")
    assert re.match(r"FAIL .* lacks `issues: write`, `actions: write`", found["Identity"])
    assert (found["Workflows"], found["Relay"][:14]) == ("ok On main: ralph.yml.", "ok Not needed:")

    main = workflows(token_url="https://ralph.example.com/token")[MAIN]
    patient.push({MAIN: main.replace("      actions: read\n", "      actions: read\n      id-token: write\n")})
    assert patient.examine("--no-gates")["Workflows"].startswith("warn The job work in ralph.yml has `id-token: write`")


def test_a_source_that_jobs_cannot_fetch_is_found(patient, site):
    def examined(source):
        patient.push({path: text.replace("tools/ralph/", f"{source}/") for path, text in workflows().items()})
        return patient.examine("--no-gates")["Source"]

    assert examined("tools/gone").startswith("? tools/gone, which holds Ralph's actions, is private or does not exist.")
    patient.source.settings.private, patient.source.settings.shares_actions_with = True, "organization"
    assert re.match(r"FAIL .* is private and has another owner, .* Make it public", examined("tools/ralph"))

    own = publish_source(site, "acme/ralph")
    own.settings.private = True
    assert f"does not share them. Fix: Under Access at {site.url}/acme/ralph/settings/actions" in examined("acme/ralph")
    own.settings.shares_actions_with = "organization"
    assert examined("acme/ralph").startswith("ok ")
    own.roles.clear()
    assert re.match(r"\? .* only its administrators can see", examined("acme/ralph"))
    patient.repo.settings.private = False
    assert re.match(r"FAIL .* a public repository cannot use them", examined("acme/ralph"))
    own.set_branch(Token("alice"), "a" * 40, None)
    assert examined("acme/ralph").startswith(f"FAIL acme/ralph has no commit, tag or branch {'a' * 40}")


def test_the_policies_of_actions_are_read(patient):
    def policy(name, kind, enforcement="active", exclude=(), **terms):
        paths = {"workflow_path": {"include": ["~ALL"], "exclude": list(exclude)}}
        rules = [{"type": kind, "parameters": terms}]
        return {"name": name, "enforcement": enforcement, "conditions": paths, "rules": rules}

    patient.push({**workflows(), MAIN: workflows()[MAIN].replace(f"work@{'a' * 40}", "work@main")})
    patient.policy.requires_pins = True
    events, actors = "restrict_action_events", "restrict_actions_actors"
    patient.policy.triggers = [
        policy("Trial", events, "evaluate", allowed_events=[]),
        policy("Others", events, exclude=[".github/workflows/ralph*"], allowed_events=[]),
        policy("Events", events, exclude=[RELAY], allowed_events=["issues", "workflow_dispatch"]),
        policy("Bots", actors, allowed_actors=[{"id": 41898282, "type": "Bot"}]),
        policy("People", actors, allowed_actors=[{"id": 5, "type": "User"}]),
    ]

    pins, main, sweep, base, people = patient.examine("--no-gates")["Actions"].splitlines()

    assert re.match(r"FAIL It requires a full commit id .* uses tools/ralph/actions/work@main\. ", pins)
    assert main.startswith('FAIL The policy "Events" of acme/app does not let issue_comment start ralph.yml.')
    assert sweep.startswith('warn The policy "Events" of acme/app does not let schedule start ralph-sweep.yml.')
    assert base.startswith('warn The policy "Events" of acme/app does not let push start ralph-base.yml.')
    assert people.startswith('? The policy "People" of acme/app limits who may start ralph.yml')


def test_a_signature_rule_on_the_base_is_read(patient):
    def examined():
        return patient.examine("--no-gates")["Signatures"]

    patient.push(workflows())
    patient.repo.settings.base_requires_signatures = "ruleset"
    assert examined() == "ok A ruleset requires them on main, so Ralph signs every commit."
    patient.repo.settings.base_requires_signatures = "classic"
    assert re.match(r"FAIL Classic branch protection .* Fix: Set `sign_commits = true`", examined())
    patient.sign_in("tina")
    assert examined().startswith("? main has classic branch protection")
    patient.push({CONFIG: "sign_commits = true\n"})
    assert examined().startswith("ok ")


def test_what_cannot_be_checked_is_never_called_ok(patient):
    found = patient.examine()
    assert found["Repository"].startswith("FAIL There is no commit on main.")
    assert found["Workflows"].startswith("FAIL .github/workflows/ralph.yml is not on main. Fix: Run `ralph init`")
    assert found["Secrets"] == "? Not checked. It can be checked once a valid ralph.yml is on main."
    assert "is not a checkout with a commit" in found["Gates"]

    patient.push({**workflows(), CONFIG: "max_iteration = 3\n", RELAY: "on: [\n"})
    patient.sign_in("tina")
    found = patient.examine("--no-gates")
    assert "Did you mean `max_iterations`?" in found["Configuration"]
    assert "ralph-relay.yml is not valid YAML at line 2" in found["Workflows"]
    for topic in ("Actions", "Pull requests", "Identity"):
        assert found[topic].startswith("? Your token may not read")

    assert "has no repository acme/other" in patient.examine(repo="acme/other")["Repository"]
    patient.env.setenv("GH_TOKEN", "expired")
    found = patient.examine()
    assert found["Repository"].startswith("FAIL GitHub does not accept your token.")
    assert found["GitHub"].startswith("? Not checked: configuration, workflows,")


@pytest.mark.parametrize(
    ("patterns", "name", "selected"),
    [
        (["CI"], "CI", True),
        (["CI"], "CI (nightly)", False),
        (["*"], "Build & test", True),
        (["*"], "build/test", False),
        (["**", "!Docs"], "Docs", False),
        (["C++"], "C++", False),
        (["C\\+\\+"], "C++", True),
        (["[ci] tests"], "[ci] tests", False),
    ],
)
def test_the_relays_list_is_read_as_patterns(patterns, name, selected):
    assert selects(patterns, name) is selected


def test_the_manual_has_a_way_on_from_every_halt():
    manual = (ROOT / "docs" / "troubleshooting.md").read_text()
    first_cells = " ".join(re.findall(r"(?m)^\|([^|]+)\|", manual.partition("## Halts")[2].partition("\n## ")[0]))
    assert set(re.findall(r"`(\w+)`", first_cells)) == set(Reason)


def test_a_custom_agent_needs_a_limit_on_calls(patient):
    patient.push({**workflows(), CONFIG: 'agent_command = "acme"\n'})
    assert re.match(r"warn .* money and tokens do not apply.*`max_calls_per_hour = 20`", patient.examine()["Limits"])

    patient.push({CONFIG: 'agent_command = "acme"\nmax_calls_per_hour = 5\n'})
    assert re.match(r"ok 5 calls an hour.* do not apply", patient.examine()["Limits"])
