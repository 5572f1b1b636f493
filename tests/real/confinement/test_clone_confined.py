"""The tests of Ralph's clone in tests/unit/local, run again with `confine = true`."""

import json

import pytest

from tests.rig.laptop import Laptop
from tests.unit.local import test_clone as clone
from tests.unit.local import test_working_alongside as alongside


class ConfinedLaptop(Laptop):
    def configure(self, *lines):
        # The scripted agent records its calls in the first, and a gate records what it imported in the second.
        writable = [str(self.home / "agent"), str(self.home / "imported")]
        super().configure("confine = true", f"writable_paths = {json.dumps(writable)}", *lines)


@pytest.fixture
def laptop(tmp_path, agent, zygote):
    (tmp_path / "imported").touch()
    yield (made := ConfinedLaptop(tmp_path, agent, zygote).init())
    assert (made.clone / "1/clone.git/ralph/confined").is_dir(), "Nothing ran in the sandbox."


test_ignored_files = alongside.test_git_clean_costs_no_ignored_file_and_the_agent_sees_none
test_hooks_and_git_settings = alongside.test_nothing_that_the_agent_does_to_git_or_to_hooks_reaches_the_checkout
test_edited_dependency = clone.test_an_edit_to_a_dependency_is_undone_before_the_gates_and_the_agent_is_told
test_editable_install = clone.test_an_editable_install_imports_the_trees_code


def test_the_checkouts_ignored_files_and_hooks_are_out_of_reach_by_their_full_paths(laptop, agent):
    clone.with_gate(laptop, "true")
    laptop.write(mine := {".env": "KEY=mine\n", clone.DEP: "stock\n", ".git/hooks/post-checkout": "true\n"})
    paths = " ".join(str(laptop.path / name) for name in mine)
    agent.once("story", f"cat {laptop.path}/.env > seen.txt", f"echo edited | tee {paths}")

    laptop.expect(0, "run")

    assert ({name: laptop.read(name) for name in mine}, laptop.read("seen.txt")) == (mine, "")


@pytest.mark.parametrize("width", [1, 2])
def test_every_tree_has_the_submodules_and_they_are_read_only(laptop, agent, width):
    clone.add_submodules(laptop)
    clone.with_gate(laptop, "grep -x lib lib/code.txt && grep inner lib/inner/code.txt", stories=2, width=width)
    agent.always("story", "echo edited > lib/code.txt", 'cat lib/code.txt lib/inner/code.txt > "$RALPH_STORY_ID.txt"')

    laptop.expect(0, "run")

    assert [laptop.read(f"US-{n}.txt") for n in (1, 2)] == ["lib\ninner\n"] * 2
    assert (len(agent.calls), laptop.uncommitted) == (2, [])
