"""Everything that asks what a command runs gets the same answer."""

import pytest

from ralph_bot.attempt.setup import copies_the_code
from ralph_bot.attempt.verify.weakening.commands import run_by
from ralph_bot.config import Gate
from ralph_bot.project.files import Project
from ralph_bot.project.manifests import read_settings
from ralph_bot.project.runners.commands import parse_command
from ralph_bot.project.scripts import follow
from ralph_bot.project.shell import commands_in, parse_unchained


@pytest.mark.parametrize(
    "wrapper",
    [
        *("pdm run", "dotenv --", "dotenv -e .env.ci --", "hatch run", "uv run --with pytest", "pipx run"),
        *("sudo -E env A=1 timeout 5m", "xvfb-run -a poetry run", "python3.12 -m coverage run -m", "cross-env A=1"),
    ],
)
def test_a_wrapper_hides_its_command_from_no_reader(tmp_path, wrapper):
    (tmp_path / "package.json").write_text('{"scripts": {"test": "jest"}}')
    assert follow(Project(tmp_path), f"{wrapper} pytest -q").text == "pytest -q"
    for command, runner in (("pytest -q", "pytest"), ("npm test", "jest")):
        assert [found.runner for found in parse_command(f"{wrapper} {command}", tmp_path).invocations] == [runner]
    assert run_by({"g": Gate(cmd=f"{wrapper} python ci/check.py")}) == {"ci/check.py": "g"}


@pytest.mark.parametrize("command", ["pdm run test", "hatch run test", "npm run jest", "python a.py", "env", "uv run"])
def test_a_command_that_wraps_no_program_stays_whole(command):
    assert [found.text for found in commands_in(command)] == [command]


@pytest.mark.parametrize("command", ["python -m pip install pytest", "sudo apt-get install bats", "xargs grep jest"])
def test_naming_a_runner_does_not_run_it(tmp_path, command):
    assert not parse_command(command, tmp_path).invocations


def test_a_script_for_another_shell_is_read_and_a_comment_is_not():
    assert copies_the_code("bash -c 'set -e\npip install .'")
    assert run_by({"g": Gate(cmd="bash -c './check.sh'")}) == {"check.sh": "g"}
    assert run_by({"g": Gate(cmd="sh -c 'make && ./check.sh' && (./lint.sh)")}) == {"check.sh": "g", "lint.sh": "g"}
    assert not copies_the_code("npm ci # The gate does npm run build.")


def test_a_recipe_reads_the_same_for_init_and_for_the_check_of_settings(tmp_path):
    text = "A ::= b\n.PHONY: test\ntest: deps ## Help\n\t@pytest \\\n--strict\n\n# Optional\nifdef A\n\t-mypy\nendif\n"
    (tmp_path / "Makefile").write_text(text)
    assert follow(Project(tmp_path, frozenset(["Makefile"])), "make").text == "make\npytest --strict\nmypy\ntrue"
    assert read_settings("Makefile", text) == {(("scripts", "test"), "deps && pytest  --strict && mypy || true")}


@pytest.mark.parametrize("operator", ["|", "|&", "||", "&&"])
def test_a_very_long_chain_is_not_parsed_as_one_and_keeps_its_commands(operator):
    script = f"a{operator}" * 2500 + "pytest -q"

    assert {node.kind() for node in parse_unchained(script).named_children()} == {"command"}
    assert (last := commands_in(script)[-1]).text == script[last.start :] == "pytest -q"
