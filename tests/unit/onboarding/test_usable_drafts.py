"""A first draft holds only commands that can pass, and its `setup` downloads what the gates need."""

import json

import pytest

from tests.rig.ci_workflows import job, workflow


def package(**scripts):
    return {"package.json": json.dumps({"scripts": scripts})}


@pytest.mark.parametrize(
    "command",
    [
        *("exit 1", "echo 'Some tests failed' && exit 1", "php -v", "npx markdown-link-check README.md"),
        *("lychee --offline .", "cargo fmt", "black .", "gofmt -l .", "npm run lint:fix", "ruff check --fix ."),
        *("npm run test:perf", "npm run coverage", "npm pack", "golangci-lint run --help"),
        "cargo clippy --target=x86_64-pc-windows-msvc",
    ],
)
def test_a_step_that_cannot_pass_or_adds_no_check_is_no_gate(propose, command):
    files = package(test="jest", coverage="jest --coverage", prepare="npm run build")
    assert propose(workflow(a=job("npm test", command), b=job(command)), files).gates == {"test": "npm test"}


@pytest.mark.parametrize("types", ["npm run test:types", "npm run mypy-test"])
def test_tests_of_types_do_not_stand_in_for_the_tests(propose, types):
    found = propose(workflow(a=job(types), b=job("npm run unit")))
    assert found.gates == {"test": "npm run unit", "types": types}


def test_what_generates_files_for_the_tests_runs_before_them(propose):
    found = propose(workflow(a=job("scripts/generate-locales.sh", "pytest")))
    assert list(found.gates.values()) == ["scripts/generate-locales.sh", "pytest"]


def test_bundler_installs_the_gemfile_of_each_job(propose):
    ruby = {"uses": "ruby/setup-ruby@v1", "with": {"bundler-cache": True}}
    found = propose(workflow(a=job(ruby, "rspec", env={"BUNDLE_GEMFILE": "a.gemfile"}), b=job(ruby, "rubocop")))
    assert found.config.setup == "(export BUNDLE_GEMFILE=a.gemfile && bundle install) && bundle install"


@pytest.mark.parametrize("script", ['echo "Error: no test specified" && exit 1', "echo No tests yet", "exit 0"])
def test_a_script_that_is_a_placeholder_or_missing_is_no_gate(propose, script):
    ci = workflow(a=job("npm run build --if-present", "npm run lint --if-present", "npm test"))
    found = propose(ci, package(test=script, lint="xo"))
    assert found.gates == {"lint": "npm run lint --if-present"} and "checks nothing" in found.left_out


@pytest.mark.parametrize(
    ("installs", "setup"),
    [
        (["poetry install --no-root", "poetry install"], "poetry install"),
        (["uv sync --locked --no-install-project", "uv sync --locked"], "uv sync --locked"),
        (["poetry install --no-root"], "poetry install --no-root"),
    ],
)
def test_a_partial_install_does_not_replace_the_whole_one_after_it(propose, installs, setup):
    assert propose(workflow(a=job(*installs, "make test"))).config.setup == setup


def test_what_is_installed_after_the_last_gate_is_left_out(propose):
    found = propose(workflow(a=job("pip install .", "pytest", "pip install coverage-badge", "sudo apt install jq")))
    assert (found.config.setup, found.toolchain) == ("pip install .", [])


@pytest.mark.parametrize("step", ["mvn -B verify -PnoGpg", "mvn -B verify -PnoGpg -Dx=${{ needs.a.outputs.x }}"])
def test_a_maven_profile_is_kept(propose, step):
    assert "-PnoGpg" in propose(workflow(a=job(step)), {"pom.xml": "<project/>"}).gates["test"]


def test_a_service_in_a_reusable_workflow_reaches_the_job(propose):
    shared = workflow("workflow_call", a=job("npm test", services={"db": {"image": "redis", "ports": ["6379:6379"]}}))

    found = propose(workflow(a={"uses": "./.github/workflows/a.yml"}), {".github/workflows/a.yml": shared})

    assert (found.gates, list(found.job["services"])) == ({"test": "npm test"}, ["db"])
    assert found.config.allowed_ports == [6379]


def test_tests_whose_service_is_in_another_repositorys_workflow_are_left_to_ci(propose):
    found = propose(workflow(a={"uses": "acme/ci/.github/workflows/redis.yml@v1"}), package(test="jest", lint="xo"))
    assert found.gates == {"lint": "npm run lint"}


def test_fix_names_no_tool_that_setup_does_not_install(propose):
    files = {"pyproject.toml": "[tool.black]\n[project]\nname = 'a'"}
    assert propose(workflow(a=job("pip install pytest", "pytest")), files).config.fix is None


def test_one_command_is_not_both_fix_and_a_gate(propose):
    found = propose(workflow(a=job("npm run format", "npm test")), package(format="prettier -l .", test="jest"))
    assert (found.config.fix, found.gates["format"]) == (None, "npm run format")


@pytest.mark.parametrize(
    ("steps", "files", "setup"),
    [
        (["pip install pre-commit", "pre-commit run -a"], {}, "pip install pre-commit && pre-commit install-hooks"),
        (
            ["uvx tox -e lint"],
            {".pre-commit-config.yaml": "", "tox.ini": "[testenv:lint]\ndeps = pre-commit"},
            "uvx pre-commit install-hooks",
        ),
        (
            ["uv pip install --system pre-commit", "pre-commit run -a"],
            {},
            "uv venv --allow-existing --seed && uv pip install pre-commit"
            " && source .venv/bin/activate && pre-commit install-hooks",
        ),
        (["./gradlew check"], {}, "./gradlew --version"),
        (["bash gradlew test"], {}, "bash gradlew --version"),
        (["uv run --python 3.13 pytest"], {"uv.lock": ""}, "uv sync --frozen && uv python install 3.13"),
        (["uv python install 3.13", "uvx -p 3.13 tox"], {}, "uv python install 3.13"),
        (["uv run pytest"], {"pyproject.toml": "", "uv.lock": ""}, "uv sync --frozen"),
        (["uvx ruff check"], {".python-version": "3.12"}, "uv python install"),
        (["npm ci", "npm test"], package(test="playwright test"), "npm ci && npx playwright install"),
        (
            ["npm ci", "npx playwright install", "npm test"],
            package(test="playwright test"),
            "npm ci && npx playwright install",
        ),
    ],
)
def test_setup_downloads_what_a_gate_would_on_first_use(propose, steps, files, setup):
    assert propose(workflow(a=job(*steps)), files).config.setup == setup


def test_the_system_packages_of_playwright_are_a_step_of_the_job(propose):
    found = propose(workflow(a=job("npx playwright install --with-deps", "npm test")))
    assert found.config.setup == "npx playwright install"
    assert found.toolchain == [{"run": "npx --yes playwright install-deps"}]


@pytest.mark.parametrize(
    ("ci", "files"),
    [(workflow(a=job("git submodule update --init", "pytest")), {}), ("on: release", {".gitmodules": ""})],
)
def test_the_jobs_checkout_fetches_submodules(propose, ci, files):
    found = propose(ci, files)
    assert (found.job["steps"][0]["with"]["submodules"], found.config.setup) == ("recursive", None)
