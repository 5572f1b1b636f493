"""The files that `ralph init` writes pass the real Prettier and yamllint."""

import subprocess

import pytest

from tests.rig import ROOT
from tests.rig.checkout import Checkout

TOOLS = ROOT / ".tools/formatters"
CI = r"""
name: "C++: it's a workflow with a name that is long enough not to fit on one line"
on: pull_request
jobs:
  test:
    services:
      db:
        image: postgres:17
        env: {POSTGRES_PASSWORD: "on", POSTGRES_DB: "it's: \"ours\"", PGPORT: 5432}
        ports: [5432]
        options: >-
          --health-cmd "pg_isready --username postgres" --health-interval 10s
          --health-timeout 5s --health-retries 5
    env: {DATABASE_URL: "postgres://localhost/app", PGUSER: ""}
    steps:
      - {uses: actions/setup-python@v6, with: {python-version: "3.10", check-latest: true}}
      - {uses: actions/setup-java@v5, with: {java-version: "17\n21\n", distribution: temurin}}
      - run: |
          for name in one two; do
            sudo apt-get install "lib$name"

          done
      - {id: pip, run: 'echo "dir=$(pip cache dir)" >> "$GITHUB_OUTPUT"'}
      - uses: actions/cache@v5
        with: {path: "${{ steps.pip.outputs.dir }}\\n.venv", key: "${{ runner.os }}-${{ hashFiles('*.lock') }}"}
      - run: pytest
"""
PROJECTS = {
    "without CI": dict.fromkeys(("pyproject.toml", "package.json", "go.mod", "Cargo.toml", "pom.xml"), ""),
    "with CI": {".github/workflows/ci.yml": CI},
    "with single quotes": {".github/workflows/ci.yml": CI, ".prettierrc": '{"singleQuote": true}'},
}


@pytest.mark.parametrize("project", PROJECTS)
def test_new_and_upgraded_workflows_are_formatted(tmp_path, zygote, project):
    checkout = Checkout(tmp_path / "project", zygote, PROJECTS[project])
    for options in ((), ("--server", "https://ralph.example.com", "--agent", "codex"), ("--no-server",)):
        checkout.init(*options)
        checkout.write({"package.json": "{}"})
        files = [name for name in checkout.files if name.startswith(".github/workflows/ralph")]
        for command in (["node_modules/.bin/prettier", "--check"], ["python/bin/yamllint", "--strict"]):
            ran = subprocess.run([TOOLS / command[0], command[1], *files], cwd=checkout.path, capture_output=True)
            assert files and ran.returncode == 0, (options, ran.stdout, ran.stderr)
