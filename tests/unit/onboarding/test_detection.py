import json
import subprocess

import pytest
import yaml

from ralph_bot.config.load import parse_config
from ralph_bot.errors import BadInput
from ralph_bot.onboarding.init.config_file import new_config
from ralph_bot.onboarding.init.detection import detect
from ralph_bot.onboarding.init.draft import read_project
from ralph_bot.onboarding.init.workflows import as_step
from ralph_bot.onboarding.workflow_file import as_pattern, ci_names


def package(**fields):
    return {"package.json": json.dumps(fields)}


def commands(proposal):
    return {name: gate.cmd for name, gate in proposal.gates.items()}


def detect_in(folder):
    return detect(read_project(folder))


def lay_out(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


VENV = "python3 -m venv .venv && .venv/bin/pip install"
PYTEST = {"test": 'PATH="$PWD/.venv/bin:$PATH" .venv/bin/python -m pytest'}


@pytest.mark.parametrize(
    ("files", "setup", "fix", "gates", "toolchain"),
    [
        ({}, None, None, {}, []),
        (
            {"requirements.txt": "flask", "tests/test_a.py": ""},
            f"{VENV} -r requirements.txt pytest",
            None,
            PYTEST,
            ["actions/setup-python"],
        ),
        (
            {"pyproject.toml": '[project.optional-dependencies]\ntest = ["pytest", "black"]\ngpu = ["torch"]'},
            f"{VENV} -e '.[test]'",
            ".venv/bin/black .",
            PYTEST,
            ["actions/setup-python"],
        ),
        (
            {"uv.lock": "", "pyproject.toml": '[dependency-groups]\ndev = ["pytest"]\n[tool.ruff.format]'},
            "uv sync --locked --group=dev && uv pip install ruff",
            ".venv/bin/ruff format .",
            {"lint": ".venv/bin/ruff check .", **PYTEST},
            ["astral-sh/setup-uv"],
        ),
        (
            {"pyproject.toml": '[tool.poetry.group.dev.dependencies]\nmypy = "*"\nruff = "*"'},
            "poetry install",
            None,
            {"lint": "poetry run ruff check .", "types": "poetry run mypy ."},
            ["actions/setup-python", "pipx install poetry"],
        ),
        (
            {
                "pyproject.toml": """
                    [tool.poetry]
                    extras = {checks = ["ruff"], gpu = ["torch"]}
                    [tool.poetry.group]
                    test = {optional = true, dependencies = {pytest = "*"}}
                    typing = {optional = true, dependencies = {mypy = "*"}}
                    docs = {optional = true, dependencies = {sphinx = "*"}}
                """
            },
            "poetry install --extras=checks --with=test --with=typing",
            None,
            {"lint": "poetry run ruff check .", "types": "poetry run mypy .", "test": "poetry run python -m pytest"},
            ["actions/setup-python", "pipx install poetry"],
        ),
        (
            package(scripts={"test": 'echo "Error: no test specified" && exit 1', "format": "prettier --check ."}),
            "npm install",
            None,
            {},
            ["actions/setup-node"],
        ),
        (
            package(scripts={"test": "vitest", "typecheck": "tsc", "fmt": "biome format"}) | {"pnpm-lock.yaml": ""},
            "pnpm install --frozen-lockfile",
            "pnpm run fmt",
            {"types": "pnpm run typecheck", "test": "pnpm run test"},
            ["actions/setup-node", "pnpm/action-setup"],
        ),
        (
            package(packageManager="yarn@4.1.0") | {"yarn.lock": "__metadata:\n"},
            "yarn install --immutable",
            None,
            {},
            ["actions/setup-node", "corepack enable || npm install --global corepack@0.36.0"],
        ),
        (
            package(scripts={"test": "jest"}) | {"package-lock.json": "", "go.mod": "", "Makefile": "test:"},
            "npm ci && go mod download",
            "go fmt ./...",
            {"node-test": "npm run test", "go-lint": "go vet ./...", "go-test": "go test ./..."},
            ["actions/setup-node", "actions/setup-go"],
        ),
        (
            {"Cargo.toml": "[workspace]"},
            "cargo fetch",
            "cargo fmt --all",
            {"lint": "cargo clippy --workspace --all-targets", "test": "cargo test --workspace"},
            ["rustup component add clippy rustfmt"],
        ),
        ({"pom.xml": "", "mvnw": ""}, None, None, {"test": "sh mvnw --batch-mode verify"}, ["actions/setup-java"]),
        (
            {"build.gradle": "id 'com.diffplug.spotless'"},
            None,
            "gradle --no-daemon spotlessApply",
            {"test": "gradle --no-daemon check"},
            ["actions/setup-java"],
        ),
        (
            {"Makefile": "lint := no\nall install:\ncheck: all\nfmt:\n"},
            None,
            "make fmt",
            {"test": "make check"},
            [],
        ),
    ],
)
def test_a_project_gets_a_configuration_that_loads(tmp_path, files, setup, fix, gates, toolchain):
    proposal = detect_in(lay_out(tmp_path, files))
    text = new_config(proposal, {"agent": "claude"})
    config = parse_config(text.encode(), "config.toml").config
    assert (config.setup, config.fix) == (setup, fix)
    assert {name: gate.cmd for name, gate in config.quality_gates.items()} == gates
    steps = (yaml.safe_load(as_step(tool)) for tool in proposal.toolchain)
    assert [step.get("run") or step["uses"].partition("@")[0] for step in steps] == toolchain


@pytest.mark.parametrize(("lock", "pnpm"), [("5.4", "7"), ("'6.0'", "8"), ("'9.0'", "10")])
def test_pnpm_is_of_a_version_that_reads_the_lock_file(tmp_path, lock, pnpm):
    proposal = detect_in(lay_out(tmp_path, package() | {"pnpm-lock.yaml": f"lockfileVersion: {lock}\n"}))
    assert yaml.safe_load(as_step(proposal.toolchain[-1]))["with"] == {"version": pnpm}


@pytest.mark.parametrize(("file", "gates"), [("src/a.test.ts", {"test": "bun test"}), ("src/latest.ts", {})])
def test_buns_own_runner_is_a_gate_if_the_project_has_tests(tmp_path, file, gates):
    lay_out(tmp_path, package() | {"bun.lock": "", file: "", "node_modules/b/b.test.js": ""})
    subprocess.run(f"git init --quiet && git add {file}", shell=True, cwd=tmp_path, check=True)
    assert commands(detect_in(tmp_path)) == gates


def test_pythons_tests_find_the_programs_of_the_virtual_environment(tmp_path):
    programs = {".venv/bin/python": "#!/bin/sh\ngreet", ".venv/bin/greet": "#!/bin/sh\necho hello"}
    gate = detect_in(lay_out(tmp_path, {"setup.py": "", "tests/test_a.py": "", **programs})).gates["test"]
    for name in programs:
        (tmp_path / name).chmod(0o755)
    assert subprocess.check_output(["bash", "-c", gate.cmd], cwd=tmp_path) == b"hello\n"


def test_an_executable_wrapper_is_run_as_it_is(tmp_path):
    (lay_out(tmp_path, {"build.gradle": "", "gradlew": ""}) / "gradlew").chmod(0o755)
    assert commands(detect_in(tmp_path)) == {"test": "./gradlew --no-daemon check"}


def test_a_broken_project_file_is_named(tmp_path):
    with pytest.raises(BadInput, match=r"package\.json cannot be read: .*line 1"):
        detect_in(lay_out(tmp_path, {"package.json": "{,}"}))


@pytest.mark.parametrize(
    ("on", "is_ci"),
    [
        ("pull_request", True),
        ("[push, release]", True),
        ("{pull_request: {branches: [main]}}", True),
        ("{pull_request: {types: [closed]}}", False),
        ("{push: {branches: [main]}}", False),
        ("{push: {branches: ['*']}}", False),
        ("{push: {branches: ['**']}}", True),
        ("{push: {branches: ['**', '!ralph/*']}}", False),
        ("{push: {branches-ignore: [main]}}", True),
        ("{push: {tags: ['v*']}}", False),
        ("{schedule: [{cron: '0 0 * * *'}]}", False),
    ],
)
def test_ci_is_what_runs_on_a_work_branch(tmp_path, on, is_ci):
    lay_out(tmp_path / ".github/workflows", {"a.yaml": f"name: A\non: {on}", "ralph-relay.yml": "on: pull_request"})
    assert ci_names(tmp_path) == (["A"] * is_ci, [])


def test_a_workflow_with_no_name_goes_by_its_path(tmp_path):
    lay_out(tmp_path / ".github/workflows", {"a.yml": "on: push", "b.yml": "on: [push"})
    assert ci_names(tmp_path) == ([".github/workflows/a.yml"], [".github/workflows/b.yml"])
    assert as_pattern("C++ [gcc]") == r"C\+\+ \[gcc\]"


def test_a_test_script_with_a_longer_name_is_found(tmp_path):
    proposal = detect_in(lay_out(tmp_path, package(scripts={"test:watch": "vitest", "test:all": "vitest run"})))
    assert commands(proposal) == {"test": "npm run test:all"}


def test_a_script_that_says_it_fixes_is_preferred_as_the_formatter(tmp_path):
    scripts = {"format": "turbo run format", "format:fix": "turbo run format -- --write"}
    assert detect_in(lay_out(tmp_path, package(scripts=scripts))).fix == ["npm run format:fix"]


def test_go_is_installed_by_a_version_of_the_action_whose_downloads_work(tmp_path):
    (step,) = detect_in(lay_out(tmp_path, {"go.mod": ""})).toolchain
    assert as_step(step).startswith("uses: actions/setup-go@b7ad1dad31e06c5925ef5d2fc7ad053ef454303e # v7.0.0\n")
