"""What Ralph's clone gets from the checkout: dependencies, `copy_files` and submodules."""

import json
import subprocess
import sys

import pytest

from tests.rig.agent import says
from tests.rig.laptop import BRANCH, Laptop, prd
from tests.rig.parallel_laptop import WRITE, after, after_commit_of, arrives, let_go, set_up, until, wait_for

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


def test_a_package_that_one_story_installs_serves_the_others_but_not_a_later_loop(laptop, agent):
    with_gate(
        laptop, "! grep -q new package.json || cd node_modules/new", files={"package.json": ""}, stories=2, width=2
    )
    agent.once("story", after("US-2"), "echo new > package.json; mkdir -p node_modules/new", story="US-1")
    agent.once("story", arrives(), until(f"git -C $HOME/project log {BRANCH} | grep -q US-1"), WRITE, story="US-2")
    laptop.expect(0, "run")
    assert len(agent.calls) == 2

    laptop.git("switch", "main")
    laptop.commit({"prd.json": prd("Other", branch="ralph/other")})
    agent.once("story", "ls node_modules > seen.txt")
    laptop.expect(0, "run")
    assert laptop.read("seen.txt") == ""


def test_with_nothing_installed_and_no_setup_the_agent_may_install_the_dependencies(laptop, agent):
    with_gate(laptop, f"cat {DEP}")
    agent.once("story", f"mkdir -p node_modules/dep; touch {DEP}", WRITE)

    assert "the gates used the packages that the agent installed" in laptop.expect(0, "run")


def test_an_ignored_file_in_a_tracked_folder_named_vendor_is_no_dependency(laptop, agent):
    with_gate(laptop, "true", files={"services/vendor/app.py": ""})
    laptop.write({"services/vendor/.env": "KEY=mine\n"})
    agent.once("story", "ls -A services/vendor > seen.txt")

    laptop.expect(0, "run")

    assert laptop.read("seen.txt") == "app.py\n"


def test_running_again_without_the_named_file_gives_the_failure_to_the_agent(laptop, agent):
    with_gate(laptop, 'grep -qs right value || { echo "parse(API_URL) is wrong"; exit 1; }')
    laptop.write({".env": "API_URL=private\n"})
    agent.once("story", "echo wrong > value")
    agent.once("story", "echo right > value")

    assert "names your ignored .env" in laptop.expect(1, "run")
    laptop.expect(0, "run")


def test_a_partial_and_sparse_clone_needs_no_network_and_its_gates_see_every_new_file(laptop, agent, zygote):
    with_gate(laptop, "true", files={"big/data.md": "Large\n"})
    laptop.git("config", "uploadpack.allowFilter", "true")
    laptop.git("clone", "--quiet", "--filter=blob:none", "--sparse", f"file://{laptop.path}", "../part")
    part = Laptop(laptop.home, agent, zygote, "part")
    part.git("sparse-checkout", "add", ".ralph")
    laptop.path.rename(laptop.home / "offline")
    agent.once("story", "mkdir lib; echo BROKEN > lib/new.txt")
    agent.once("story", "mkdir -p lib; echo mended > lib/new.txt")

    part.expect(0, "run")

    assert (len(agent.calls), part.git("show", "HEAD:lib/new.txt")) == (2, "mended")


def test_a_tree_gets_all_files_once_the_checkout_is_no_longer_sparse(laptop):
    with_gate(laptop, 'ls >> "$HOME/seen"', files={"lib/code.md": ""}, stories=2)
    laptop.git("sparse-checkout", "set", ".ralph")
    laptop.expect(1, "run", "--once")
    laptop.git("sparse-checkout", "disable")

    laptop.expect(0, "run")

    assert laptop.read("../seen").split().count("lib") == 1


@pytest.mark.parametrize("where", ["in the checkout", "active outside it", "only on PATH"])
def test_an_editable_install_imports_the_trees_code(laptop, agent, where):
    venv = laptop.path / ".venv" if where == "in the checkout" else laptop.home / "venv"
    gate = ".venv/bin/show" if where == "in the checkout" else "show"
    with_gate(
        laptop,
        f'{gate} >> "$HOME/imported"',
        files={"src/app.py": "VALUE = 'old'\n", ".gitignore": ".venv/\n_version.py\n"},
    )
    laptop.write({"src/_version.py": ""})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (next(venv.glob("lib/*/site-packages")) / "app.pth").write_text(f"{laptop.path}/src\n")
    (venv / "bin/show").write_text(f"#!{venv}/bin/python\nimport _version, app, sys\nprint(app.VALUE, sys.prefix)\n")
    (venv / "bin/show").chmod(0o755)
    laptop.env |= {} if where == "in the checkout" else {"PATH": f"{venv}/bin:/usr/bin:/bin"}
    laptop.env |= {"VIRTUAL_ENV": str(venv)} if where == "active outside it" else {}
    agent.once("story", "sed -i s/old/new/ src/app.py")

    laptop.expect(0, "run")

    value, prefix = laptop.read("../imported").split()[-2:]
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
    laptop.write({f"lib/{DEP}": "stock\n", ".git/modules/lib/info/exclude": "node_modules/\n"})
    with_gate(
        laptop,
        f"cat lib/{DEP} && grep -x lib lib/code.txt && grep inner lib/inner/code.txt && ! ls lib/new",
        stories=2,
        width=width,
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

    assert "Git cannot merge `logo.png`" in running.result().output
    assert (laptop.read("logo.png"), laptop.ticks) == ("\0mine", [False])

    takes_it = "git checkout $(grep -Po 'the other one in \\K\\w+' $PROMPT) -- logo.png"
    agent.once("story", takes_it, says(outcome="done", choices={"logo.png": "The story's, as asked."}))
    laptop.expect(0, "note", "Keep the story's logo.")
    assert "It now has the story's version. The agent's reason: The story's, as asked." in laptop.expect(0, "run")
    assert (laptop.read("logo.png"), laptop.read("US-1.txt")) == ("\0story", "US-1\n")


def test_two_stories_that_make_the_same_change_both_pass(laptop, agent):
    set_up(laptop, 2)
    fix = ("echo fixed > same.cfg", says(outcome="done", verify="grep fixed same.cfg"))
    agent.always("story", arrives(), after("US-1", "US-2"), *fix)

    laptop.expect(0, "run")

    assert (len(agent.calls), laptop.ticks, laptop.git("show", f"{BRANCH}:same.cfg")) == (2, [True, True], "fixed")
    assert [story["proof"]["verdict"] for story in laptop.status()["stories"]] == ["checked", "checked"]


@pytest.mark.parametrize("command", ["run", "run --dry-run", "status", "archive old"])
def test_a_huge_plan_is_refused_before_it_is_read(laptop, command):
    with (laptop.path / "prd.json").open("wb") as file:
        file.truncate(4 * 2**30)

    assert "prd.json is larger than 2 MB" in laptop.expect(2, *command.split())
