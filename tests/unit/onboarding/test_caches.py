"""The work job restores the dependency caches that CI saves, and saves none."""

import pytest

from ralph_bot.onboarding.console import Console
from ralph_bot.onboarding.init.file_changes import plan_changes
from ralph_bot.onboarding.init.options import InitOptions
from tests.rig.checkout import SOURCE
from tests.rig.ci_workflows import job, workflow

LOCK = "${{ hashFiles('**/package-lock.json') }}"
RESTORE = "actions/cache/restore@v5"
MAIN = ".github/workflows/ralph.yml"


def cache(path="~/.npm", key=f"npm-{LOCK}", uses="actions/cache@v5", **inputs):
    return {"uses": uses, "with": {"path": path, "key": key, **inputs}}


def test_a_cache_step_becomes_a_restore_with_the_key_that_the_default_branch_has(propose):
    key = (
        "${{ runner.os }}-${{ github.workflow }}-${{ github.job }}-${{ matrix.node }}-${{ env.EPOCH }}-"
        "${{ github.ref }}-${{ hashFiles(format('{0}/package-lock.json', env.APP)) }}"
    )
    more = {"restore-keys": "${{ runner.os }}-CI-\nnpm-\n", "fail-on-cache-miss": True, "lookup-only": True}
    step = cache("~/.npm\n${{ github.workspace }}/node_modules\n", key, **more)
    test = job(step, "npm ci", "npm test", strategy={"matrix": {"node": [20, 22]}}, env={"EPOCH": "v2", "APP": "web"})

    found = propose("name: CI\n" + workflow(test=test))

    inputs = {
        "path": "~/.npm\n${{ github.workspace }}/node_modules\n",
        "key": "${{ runner.os }}-CI-test-22-v2-${{ github.ref }}-"
        "${{ hashFiles(format('{0}/package-lock.json', 'web')) }}",
        "restore-keys": "${{ runner.os }}-CI-\nnpm-\n",
    }
    assert found.toolchain == [{"uses": RESTORE, "with": inputs}]
    assert (found.job["cache-mode"], found.config.setup, found.left_out) == ("read", "npm ci", "")


def test_a_cache_is_restored_once_at_its_pinned_commit_and_never_saved(propose):
    pinned = f"actions/cache@{'c' * 40}"
    save = cache(uses="actions/cache/save@v5")
    text = workflow(test=job(cache(uses=pinned), "npm test", save), lint=job(cache(uses=RESTORE), "npm run lint"))

    found = propose(text.replace(pinned, f"{pinned} # v5.0.1"))

    assert (len(found.toolchain), found.left_out) == (1, "")
    assert f"uses: actions/cache/restore@{'c' * 40} # v5.0.1\n" in found.files[MAIN]


def test_a_cache_whose_path_another_step_supplies_is_left_out(propose):
    python = {"id": "py", "uses": "actions/setup-python@v6", "with": {"python-version": "3.13"}}
    ask = {"id": "pip", "run": 'echo "dir=$(python -m pip cache dir)" >> "$GITHUB_OUTPUT"'}
    week = {"run": 'echo "WEEK=$(date +%V)" >> "$GITHUB_ENV"'}
    step = cache("${{ steps.pip.outputs.dir }}", "${{ steps.py.outputs.python-version }}-${{ env.WEEK }}")

    found = propose(workflow(test=job(python, ask, week, step, "pytest")))

    assert [step["uses"] for step in found.toolchain] == ["actions/setup-python@v6"]
    assert "actions/cache ${{ steps.pip.outputs.dir }}: It" in found.left_out


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (cache("dist"), "An old build could mislead a gate"),
        (cache("node_modules\nbuild"), "An old build could mislead a gate"),
        (cache("/tmp/.buildx-cache"), "does not look like a cache of dependencies"),
        (cache(key="npm-${{ github.sha }}"), "belongs to one commit or run"),
        (cache(key="npm-${{ secrets.EPOCH }}"), "It needs `secrets.EPOCH`"),
        (cache(key="npm-${{ secrets['EPOCH'] }}"), "It needs `secrets`"),
        (cache(key="npm-${{ needs.plan.outputs.hash }}"), "It needs `needs.plan.outputs.hash`"),
        (cache(key="npm-${{ steps.hash.outputs.value }}"), "It needs `steps.hash.outputs.value`"),
        (cache(uses="actions/cache@v2"), "does not know how to restore"),
        (cache(uses="acme/fast-cache@v1"), "does not know how to restore"),
    ],
)
def test_a_cache_that_the_work_job_cannot_use_is_listed_and_the_gates_stay(propose, step, reason):
    own_script = {"id": "hash", "run": 'echo "value=$(./hash.sh)" >> "$GITHUB_OUTPUT"'}

    found = propose(workflow(test=job(own_script, step, "npm test")))

    assert (found.toolchain, found.gates) == ([], {"test": "npm test"})
    assert reason in found.left_out


NODE, PNPM = "actions/setup-node@v6", {"uses": "pnpm/action-setup@v4"}


@pytest.mark.parametrize(
    ("before", "uses", "given", "kept"),
    [
        ([PNPM], NODE, {"cache": "pnpm", "cache-dependency-path": "web/pnpm-lock.yaml"}, ...),
        (["pipx install poetry"], "actions/setup-python@v6", {"cache": "poetry"}, ...),
        ([], "actions/setup-java@v5", {"cache": "maven"}, ...),
        ([], "actions/setup-go@v6", {"cache": "false"}, ...),
        ([], NODE, {"package-manager-cache": "false"}, ...),
        ([], "actions/setup-go@v6", {}, {}),
        ([], "astral-sh/setup-uv@v7", {"save-cache": "true"}, {"save-cache": "false"}),
        ([], "astral-sh/setup-uv@v5", {"enable-cache": "true"}, {"enable-cache": "false"}),
        (["pip install poetry"], "actions/setup-python@v6", {"cache": "poetry"}, {}),
        ([], NODE, {"cache": "npm", "cache-dependency-path": "${{ needs.plan.outputs.lock }}"}, {}),
        ([], "actions/setup-node@v3", {"cache": "yarn"}, {}),
        ([], "ruby/setup-ruby@v1", {"bundler-cache": "true"}, {}),
    ],
)
def test_a_setup_action_keeps_its_cache_where_that_can_work(propose, before, uses, given, kept):
    found = propose(workflow(test=job(*before, {"uses": uses, "with": given}, "make test")))

    assert found.toolchain[-1].get("with", {}) == (given if kept is ... else kept)


def test_rust_cache_gets_the_name_and_the_variables_of_the_job_that_saves_it(propose):
    step = {"uses": "Swatinem/rust-cache@v2", "with": {"key": "linux", "save-if": "${{ github.ref == 'main' }}"}}

    found = propose(workflow(test=job(step, "cargo test", env={"CARGO_TERM_COLOR": "always", "OTHER": "1"})))

    inputs = {"save-if": "false", "shared-key": "linux-test"}
    assert {"uses": step["uses"], "with": inputs, "env": {"CARGO_TERM_COLOR": "always"}} in found.toolchain


def test_an_upgrade_keeps_the_steps_and_says_how_to_get_the_caches(propose, tmp_path):
    def upgrade_after(files):
        for path, text in files.items():
            (tmp_path / path).parent.mkdir(exist_ok=True)
            (tmp_path / path).write_text(text)
        planned = plan_changes(tmp_path, InitOptions(tmp_path, source=SOURCE), Console(may_ask=False))
        assert {change.verb for change in planned.changes} == {"keep"}
        return "CI caches dependencies" in " ".join(planned.warnings)

    without = propose(workflow(test=job("npm test"))).files
    restoring = propose(workflow(test=job(cache(), "npm test"))).files

    assert upgrade_after(without)
    assert not upgrade_after(restoring)
