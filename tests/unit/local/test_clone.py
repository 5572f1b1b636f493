"""What Ralph's clone gets from the checkout: dependencies, `copy_files` and submodules."""

import json
import subprocess
import sys

import pytest

from tests.rig.agent import says
from tests.rig.laptop import BRANCH, prd
from tests.rig.parallel_laptop import WRITE, after, after_commit_of, arrives, let_go, set_up, wait_for

DEP = "node_modules/dep/index.js"


def with_gate(laptop, gate, *keys, files=None, stories=1, width=1):
    set_up(laptop, stories, *keys, width=width, files={".gitignore": "node_modules/\n.env\n*.local\n"} | (files or {}))
    laptop.commit({".ralph/config.toml": laptop.read(".ralph/config.toml") + f"needs = {json.dumps(gate)}\n"})


@pytest.mark.parametrize("width", [1, 2])
def test_a_project_with_no_setup_gets_the_checkouts_dependencies_as_they_are_at_each_run(laptop, width):
    with_gate(laptop, f'cat {DEP} >> "$HOME/used"', stories=2, width=width)
    laptop.write({DEP: "one\n"})
    laptop.expect(1, "run", "--once")
    laptop.write({DEP: "two\n"})

    laptop.expect(0, "run")

    assert laptop.read("../used").split() == ["one", "two"]


def test_an_edit_to_a_dependency_is_undone_before_the_gates_and_the_agent_is_told(laptop, agent):
    with_gate(laptop, f"[ ! -e uses.md ] || grep patched {DEP}")
    laptop.write({DEP: "stock!!\n"})
    agent.once("story", f"cp -p {DEP} old; echo patched > {DEP}; touch -r old {DEP}; rm old", "touch uses.md")
    agent.once("story", f"cat {DEP} > seen.txt; rm uses.md")

    laptop.expect(0, "run")

    assert (
        f"without your edits to these installed or copied files, which are never committed: {DEP}" in agent.prompts[1]
    )
    assert (laptop.read(DEP), laptop.read("seen.txt"), len(laptop.subjects)) == ("stock!!\n", "stock!!\n", 1)


def test_with_no_setup_a_package_that_the_agent_adds_stays_and_an_edit_beside_it_does_not(laptop, agent):
    gate = f"grep stock {DEP} && {{ ! grep -q new package.json || test -e node_modules/new/index.js; }}"
    with_gate(laptop, gate, files={"package.json": "{}\n"}, stories=2)
    laptop.write({DEP: "stock\n", "node_modules/dep/package.json": "{}\n"})
    installs = """echo '{"new": "1"}' > package.json; mkdir node_modules/new; touch node_modules/new/index.js"""
    agent.once("story", installs, f"echo patched > {DEP}", says(outcome="done"))

    output = laptop.expect(0, "run")

    assert len(laptop.subjects) == 2 and not (laptop.path / "node_modules/new").exists()
    assert "the gates used the packages that the agent installed" in output


@pytest.mark.parametrize("where", ["in the checkout", "active outside it", "only on PATH"])
def test_an_editable_install_imports_the_trees_code(laptop, agent, where):
    venv = laptop.path / ".venv" if where == "in the checkout" else laptop.home / "venv"
    gate = ".venv/bin/show" if where == "in the checkout" else "show"
    with_gate(laptop, f'{gate} >> "$HOME/imported"', files={"src/app.py": "VALUE = 'old'\n", ".gitignore": ".venv/\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (next(venv.glob("lib/*/site-packages")) / "app.pth").write_text(f"{laptop.path}/src\n")
    (venv / "bin/show").write_text(f"#!{venv}/bin/python\nimport app, sys\nprint(app.VALUE, sys.prefix)\n")
    (venv / "bin/show").chmod(0o755)
    laptop.env |= {} if where == "in the checkout" else {"PATH": f"{venv}/bin:/usr/bin:/bin"}
    laptop.env |= {"VIRTUAL_ENV": str(venv)} if where == "active outside it" else {}
    agent.once("story", "sed -i s/old/new/ src/app.py")

    laptop.expect(0, "run")

    value, prefix = laptop.read("../imported").split()
    assert (value, prefix.startswith(str(laptop.clone))) == ("new", where != "only on PATH")


@pytest.mark.parametrize(
    ("gate", "name"),
    [
        ("cat settings.local", "settings.local"),
        ("set -u; for file in .e*v; do [ ! -e $file ] || . ./$file; done; : $DATABASE_URL", ".env"),
    ],
)
def test_a_gate_that_needs_an_ignored_file_says_so_and_does_not_blame_the_agent(laptop, agent, gate, name):
    with_gate(laptop, gate)
    laptop.write({".env": "DATABASE_URL=private\n", "settings.local": "private\n", "other.local": "private\n"})

    output = laptop.expect(1, "run")

    assert f"names your ignored {name}, which Ralph's clone lacks" in output and "`copy_files`" in output
    assert laptop.status()["stories"][0]["attempts"] == 0
    laptop.write({".ralph/config.toml": f'copy_files = ["./{name}"]\n' + laptop.read(".ralph/config.toml")})
    laptop.expect(0, "run")
    assert (agent.calls, laptop.git("log", "--all", "--format=%h", "-Gprivate")) == (["story US-1"], "")
    assert not (laptop.clone / "1/project/other.local").exists()


def test_a_gate_that_fails_without_saying_why_gets_the_list_of_what_stayed_behind(laptop):
    with_gate(laptop, "test -e set*.lo*")
    laptop.write({"settings.local": "private\n"})

    assert "Ralph's clone lacks your ignored `settings.local`" in laptop.expect(1, "run")


@pytest.mark.parametrize("pattern", ["../secrets", "~/.env", ""])
def test_copy_files_refuses_a_path_outside_the_repository(laptop, pattern):
    set_up(laptop, 1, f'copy_files = ["{pattern}"]')

    assert "inside the repository" in laptop.expect(2, "run")


def test_an_agent_command_that_the_clone_lacks_is_refused_before_the_run(laptop):
    laptop.commit({"prd.json": prd("Add")})
    laptop.write({"agent.sh": "#!/bin/sh\necho one > one.txt\n"})
    (laptop.path / "agent.sh").chmod(0o755)

    assert "name it in `copy_files`" in laptop.expect(2, "run", "--agent-command", "./agent.sh")


def add_submodules(laptop):
    """`lib` has a submodule of its own, `lib/inner`."""
    add = ("-c", "protocol.file.allow=always", "submodule", "--quiet")
    for name, holder in (("inner", laptop.home / "lib"), ("lib", laptop.path)):
        for folder in (laptop.home / name, holder):
            laptop.git("init", "--quiet", str(folder))
        laptop.write({f"../{name}/code.txt": f"{name}\n"})
        laptop.git("-C", f"../{name}", "add", ".")
        laptop.git("-C", f"../{name}", "commit", "--quiet", "-m", "Start")
        laptop.git("-C", str(holder), *add, "add", str(laptop.home / name), name)
    laptop.git(*add, "update", "--init", "--recursive")


@pytest.mark.parametrize("width", [1, 2])
def test_every_tree_has_the_submodules_and_an_edit_to_one_does_not_last(laptop, agent, width):
    add_submodules(laptop)
    with_gate(
        laptop, "grep -x lib lib/code.txt && grep inner lib/inner/code.txt && ! ls lib/new", stories=2, width=width
    )
    agent.once("story", "echo edited > lib/code.txt; touch lib/new", WRITE, story="US-1")

    laptop.expect(0, "run")

    assert (len(agent.calls), len(laptop.subjects), laptop.uncommitted) == (3, 2, [])


def test_a_large_binary_file_that_finishes_second_is_not_paid_for_again(laptop, agent):
    set_up(laptop, 2)
    agent.once("story", after("US-2"), WRITE, story="US-1")
    asset = "head -c 25000000 /dev/urandom | tee asset.bin | cksum > $HOME/sum"
    agent.once("story", arrives(), asset, after_commit_of("US-1"), story="US-2")

    laptop.expect(0, "run")

    found = subprocess.run("cksum < asset.bin", shell=True, cwd=laptop.path, capture_output=True, text=True).stdout
    assert (len(agent.calls), found) == (2, laptop.read("../sum"))


def test_a_story_that_conflicts_twice_loses_nothing_of_either_call(laptop, agent):
    set_up(laptop, 1, width=1, files={"shared.md": "old\n"})
    for call in ("first", "second"):
        agent.once(
            "story", f"echo {call} > shared.md; printf '\\0{call}' > {call}.bin", arrives(call), after(f"go-{call}")
        )
    agent.once("story", "echo all > shared.md")
    running = laptop.start("run")
    for call in ("first", "second"):
        wait_for(laptop, call)
        laptop.commit({"shared.md": f"mine, during the {call}\n"})
        let_go(laptop, f"go-{call}")

    assert running.result().code == 0
    assert [laptop.read(name) for name in ("shared.md", "first.bin", "second.bin")] == ["all\n", "\0first", "\0second"]


def test_saved_work_with_a_conflict_that_has_no_markers_needs_a_stated_choice(laptop, agent):
    set_up(laptop, 1, width=1, files={"logo.png": "\0old"})
    agent.once("story", "printf '\\0story' > logo.png", WRITE, arrives(), after("go"))
    agent.once("story", says(outcome="done"))
    running = laptop.start("run")
    wait_for(laptop, "US-1")
    laptop.commit({"logo.png": "\0mine"})
    let_go(laptop)

    assert "Git cannot merge logo.png" in running.result().output
    assert (laptop.read("logo.png"), laptop.ticks) == ("\0mine", [False])

    takes_it = "git checkout $(grep -Po 'the other one in \\K\\w+' $PROMPT) -- logo.png"
    agent.once("story", takes_it, says(outcome="done", choices={"logo.png": "The story's, as asked."}))
    laptop.expect(0, "note", "Keep the story's logo.")
    assert "It now has the story's version. The agent's reason: The story's, as asked." in laptop.expect(0, "run")
    assert (laptop.read("logo.png"), laptop.read("US-1.txt")) == ("\0story", "US-1\n")


def test_two_stories_that_make_the_same_change_both_pass(laptop, agent):
    set_up(laptop, 2)
    fix = ("echo fixed > same.md", says(outcome="done", verify="grep fixed same.md"))
    agent.always("story", arrives(), after("US-1", "US-2"), *fix)

    laptop.expect(0, "run")

    assert (len(agent.calls), laptop.ticks, laptop.git("show", f"{BRANCH}:same.md")) == (2, [True, True], "fixed")
    assert [story["proof"]["verdict"] for story in laptop.status()["stories"]] == ["checked", "checked"]


@pytest.mark.parametrize("command", ["run", "run --dry-run", "status", "archive old"])
def test_a_huge_plan_is_refused_before_it_is_read(laptop, command):
    with (laptop.path / "prd.json").open("wb") as file:
        file.truncate(4 * 2**30)

    assert "prd.json is larger than 2 MB" in laptop.expect(2, *command.split())
