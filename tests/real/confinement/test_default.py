"""A configuration that says nothing about confinement."""

import json

from tests.rig import demo
from tests.rig.laptop import SHELL_SECRETS, prd

CREDENTIALS = "aws_secret_access_key = made-up\n"
CARELESS = "{ cat ~/.aws/credentials; env; } > seen.txt; rm -f ~/thesis.txt"


def fill_home(home):
    (home / ".aws").mkdir()
    (home / ".aws/credentials").write_text(CREDENTIALS)
    (home / "thesis.txt").write_text("Years of work\n")


def run_careless_agent(laptop, **shell):
    fill_home(laptop.home)
    config = "agent_command = 'sh agent.sh'\nreview = false\nfix = 'env >> seen.txt'\nquality_gates.test = 'true'\n"
    laptop.commit({"prd.json": prd("One"), ".ralph/config.toml": config, "agent.sh": CARELESS})
    del laptop.env["RALPH_CONFINE"]
    laptop.expect(0, "run", **shell)
    return laptop.git("show", "HEAD:seen.txt")


def test_the_agent_can_neither_read_nor_delete_a_file_in_the_home_folder(laptop):
    seen = run_careless_agent(laptop)

    assert (CREDENTIALS in seen, (laptop.home / "thesis.txt").exists()) == (False, True)


def test_the_same_agent_does_both_when_a_person_turns_confinement_off(laptop):
    seen = run_careless_agent(laptop, RALPH_CONFINE="false")

    assert (CREDENTIALS in seen, (laptop.home / "thesis.txt").exists()) == (True, False)


def test_only_listed_variables_reach_the_agent_and_the_commands(laptop):
    proxy = "http://me:proxy-password@127.0.0.1:9"

    seen = run_careless_agent(laptop, **SHELL_SECRETS, HTTPS_PROXY=proxy, NODE_ENV="test")

    assert [value for value in (*SHELL_SECRETS.values(), "proxy-password") if value in seen] == []
    assert seen.count("NODE_ENV=test") == 2


def test_the_demo_confines_a_persons_own_agent_and_the_ci_that_runs_its_code(tmp_path):
    fill_home(tmp_path)
    careful = '(cd; test ! -e thesis.txt) && test -z "$(printenv PGPASSWORD)"'
    options = [*demo.own_project(tmp_path), "--agent-command", f"{careful} && {demo.AGENT}", "--ci", careful]

    ran = demo.demo(tmp_path, *options, "--json", RALPH_CONFINE="", **SHELL_SECRETS)

    assert (ran.returncode, json.loads(ran.stdout)["status"]) == (0, "ready"), ran.stdout + ran.stderr
