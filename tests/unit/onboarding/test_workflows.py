"""What neither act nor the linters check in the workflows and the actions."""

import re
from importlib import metadata

import grimp
import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ralph_bot.fake_github.runner import STEER_PERMISSIONS, WORK_PERMISSIONS
from ralph_bot.fake_github.triggers import RELAYED
from ralph_bot.github.actions import result_artifact_prefix
from ralph_bot.onboarding.init.workflows import WorkflowSettings, render_workflows
from ralph_bot.onboarding.source import ActionSource
from ralph_bot.text.messages.commits import MORE_STORIES
from ralph_bot.text.messages.markers import BODY_START
from tests.rig import ROOT
from tests.rig.checkout import SOURCE

ACTIONS = ROOT / "actions"

WORK = {name.replace("_", "-"): level for name, level in WORK_PERMISSIONS.items()}


def load(text):
    return yaml.load(text, yaml.BaseLoader)


def workflows(**options):
    settings = WorkflowSettings(
        ActionSource.parse(SOURCE), secrets=["ANTHROPIC_API_KEY", "NPM_TOKEN"], ci=["CI"], **options
    )
    return {name: load(text) for name, text in render_workflows(settings).items()}


def action(name):
    return load((ACTIONS / name / "action.yml").read_text())


def secrets_in(part):
    return set(re.findall(r"secrets\.(\w+)", str(part)))


def test_each_job_has_the_least_rights():
    steer = {name.replace("_", "-"): level for name, level in STEER_PERMISSIONS.items()}
    identity = {"RALPH_APP_ID", "RALPH_PRIVATE_KEY", "RALPH_PUSH_TOKEN"}
    rights = {
        (file, name): (workflow["permissions"], job["permissions"], job["cache-mode"], secrets_in(job))
        for file, workflow in workflows().items()
        for name, job in workflow["jobs"].items()
    }
    assert rights == {
        ("ralph.yml", "work"): ({}, WORK, "read", {"ANTHROPIC_API_KEY", "NPM_TOKEN"}),
        ("ralph.yml", "steer"): ({}, steer, "none", identity),
        ("ralph-sweep.yml", "steer"): ({}, steer, "none", identity),
        ("ralph-relay.yml", "relay"): ({}, {"actions": "write"}, "none", set()),
        ("ralph-base.yml", "relay"): ({}, {"actions": "write"}, "none", set()),
    }


def test_with_a_server_only_dispatches_run_and_only_steer_gets_an_id_token():
    ((name, workflow),) = workflows(token_url="https://ralph.example.com/token").items()
    work, steer = workflow["jobs"].values()
    assert (name, list(workflow["on"])) == ("ralph.yml", ["workflow_dispatch"])
    assert (work["permissions"], steer["permissions"]["id-token"]) == (WORK, "write")
    assert (steer["if"], secrets_in(steer)) == ("always()", set())
    assert steer["steps"][0]["with"]["token-url"] == "https://ralph.example.com/token"


def test_the_workflows_keep_their_contract_with_steer():
    main, relay, *_ = workflows().values()
    assert main["concurrency"] == {"group": "ralph-${{ inputs.ticket || github.run_id }}"}
    assert re.fullmatch(r"Ralph #\$\{\{ inputs.issue .*}} \$\{\{ inputs.ticket }}", main["run-name"])
    inputs = main["on"]["workflow_dispatch"]["inputs"]
    assert {name: about["required"] for name, about in inputs.items()} == {"issue": "true", "ticket": "false"}
    assert main["jobs"]["steer"]["if"].startswith("always() && ") and BODY_START in main["jobs"]["steer"]["if"]
    assert main["jobs"]["work"]["steps"][0]["with"] == {"persist-credentials": "false"}
    assert MORE_STORIES in relay["jobs"]["relay"]["if"]
    assert {event: tuple(filters["types"]) for event, filters in relay["on"].items()} == RELAYED
    steps = {step["name"]: step for step in action("work")["runs"]["steps"]}
    assert list(steps).index("Check that artifacts can be uploaded") < list(steps).index("Work")
    upload = steps["Upload the result"]
    assert upload["with"]["name"] == result_artifact_prefix("${{ inputs.ticket }}") + "${{ github.run_attempt }}"
    assert upload["if"] == "always()"


@pytest.mark.parametrize("token_url", [None, "https://ralph.example.com/token"])
def test_steps_are_pinned_pass_known_inputs_and_interpolate_nothing_into_a_shell(token_url):
    jobs = [job for workflow in workflows(token_url=token_url).values() for job in workflow["jobs"].values()]
    steps = [step for job in (*jobs, action("work")["runs"], action("steer")["runs"]) for step in job["steps"]]
    for step in steps:
        assert re.search(r"@[0-9a-f]{40}$", step["uses"]) if "uses" in step else "${{" not in step["run"]
        if own := re.search(r"/actions/(\w+)@", step.get("uses", "")):
            assert step["with"].keys() <= action(own[1])["inputs"].keys()


def requirements(file):
    text = (ACTIONS / file).read_text().replace("\\\n", " ")
    return [line for line in text.splitlines() if line and not line.startswith("#")]


def test_the_actions_ask_for_exactly_what_steer_and_work_import():
    graph = grimp.build_graph("ralph_bot", include_external_packages=True, cache_dir=None)
    reached, waiting = set(), ["ralph_bot.cli.actions"]
    while waiting:
        if (module := waiting.pop()) and module not in reached:
            reached.add(module)
            waiting += [*graph.find_modules_directly_imported_by(module), module.rpartition(".")[0]]
    owners = metadata.packages_distributions()
    imported = {canonicalize_name(name) for module in reached for name in owners.get(module, ())} - {"ralph-bot"}
    asked = {canonicalize_name(Requirement(line).name) for line in requirements("requirements.in")}
    # pydantic-core comes with pydantic, at the version that it chooses.
    assert imported - {"pydantic-core"} == asked, "Edit actions/requirements.in, and run actions/lock.sh."


def test_the_lock_has_hashes_no_addresses_and_versions_that_ralph_accepts():
    lines = requirements("requirements.txt")
    for line in (*lines, *requirements("uv.txt")):
        assert re.fullmatch(r"[\w-]+==[\w.]+( ; [^/:]+?)?( +--hash=sha256:[0-9a-f]{64})+", line)
    locked = dict(line.split()[0].split("==") for line in lines)
    accepted = {canonicalize_name(one.name): one.specifier for one in map(Requirement, metadata.requires("ralph-bot"))}
    for name in (canonicalize_name(Requirement(line).name) for line in requirements("requirements.in")):
        assert name in locked, "Run actions/lock.sh."
        assert name not in accepted or locked[name] in accepted[name]
