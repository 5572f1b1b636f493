"""A configuration file that is too large, or never ends, is refused."""

import os
import subprocess

import pytest

from ralph_bot.config.load import load_config
from ralph_bot.errors import BadInput
from tests.rig.laptop import prd

LIMIT = 1024 * 1024
TOO_LARGE = "is larger than 1 MB, the limit for a configuration"


@pytest.fixture
def pipe(laptop, request):
    """Makes a named pipe, to which the given shell command writes."""

    def make(command=None):
        os.mkfifo(path := laptop.home / "pipe.toml")
        if command:
            writer = subprocess.Popen(["sh", "-c", f'exec > "$0"; {command}', path])
            request.addfinalizer(writer.wait)
            request.addfinalizer(writer.kill)
        return str(path)

    return make


def test_the_limit_holds_wherever_the_file_comes_from():
    fits = b"max_iterations = 7\n".ljust(LIMIT)

    assert load_config(lambda name: fits).config.max_iterations == 7
    with pytest.raises(BadInput, match=f"config.toml {TOO_LARGE}"):
        load_config(lambda name: fits + b" ")


@pytest.mark.parametrize(
    "command",
    [
        "run",
        "run --config .ralph/config.toml",
        "validate",
        "status",
        "archive old",
        "prd idea",
        "plan README.md --agent auto",
    ],
)
def test_every_command_refuses_a_large_file(laptop, agent, command):
    laptop.write({"prd.json": prd("Add")})
    laptop.configure("#" * LIMIT)

    assert f".ralph/config.toml {TOO_LARGE}" in laptop.expect(2, *command.split())
    assert (agent.calls, laptop.branch) == ([], "main")


def test_a_pipe_is_not_read_to_its_end(laptop, pipe):
    path = pipe(f"head -c {2 * LIMIT} /dev/zero; exec sleep 600")

    assert f"{path} {TOO_LARGE}" in laptop.expect(2, "run", "--config", path)


@pytest.mark.parametrize("command", ["run --config", "validate", "plan"])
def test_a_pipe_with_no_writer_is_refused(laptop, pipe, command):
    assert "a pipe that no program writes to" in laptop.expect(2, *command.split(), pipe())


def test_a_pipe_with_a_slow_writer_is_read(laptop, pipe):
    path = pipe("sleep 3; echo 'max_iterations = \"many\"'")

    assert "`max_iterations` is 'many'" in laptop.expect(2, "validate", "--config", path)
