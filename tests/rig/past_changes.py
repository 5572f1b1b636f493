"""A small shell project whose history has changes that `ralph eval` can replay."""

import json

from tests.rig.agent import plans, says

# Only the real change and its hidden test hold these.
ANSWER, HIDDEN = "only_in_the_answer", "only_in_the_hidden_test"
GATE = "for file in tests/*.sh; do sh $file || exit 1; done"
MESSAGE = "Make double multiply by two"
FIX = "echo 'echo $(($1 + $1))' > double.sh"
WRONG = "echo 'echo 7' > double.sh"


def configure(laptop, agent, *lines, gate=GATE):
    keys = [f"agent_command = {json.dumps(agent.command)}", *lines, "[quality_gates]", f"test = {json.dumps(gate)}"]
    laptop.write({".ralph/config.toml": "\n".join([*keys, ""])})


def commit_fix(laptop, message=MESSAGE, files=None):
    """Commit a fault, and then its fix with a test."""
    laptop.commit({"double.sh": "echo $1\n", "tests/zero.sh": '[ "$(sh double.sh 0)" -ge 0 ]\n'}, "Start")
    fix = {"double.sh": f"# {ANSWER}\necho $(($1 * 2))\n", "tests/two.sh": f'# {HIDDEN}\n[ "$(sh double.sh 2)" = 4 ]\n'}
    laptop.commit(fix | (files or {}), message)


def script(agent, *story):
    agent.always("plan", plans("Double"))
    agent.always("story", *story, says(outcome="done"))


def evaluate(laptop, *arguments, **env):
    """Return the JSON, which follows the progress in the log."""
    said = laptop.expect(0, "eval", "--tasks", "1", "--yes", "--json", *arguments, **env)
    return json.JSONDecoder().raw_decode(said, said.index("{\n"))[0]


def solved(document):
    return {variant["name"]: variant["solved"] for variant in document["variants"]}
