"""`ralph run` with an agent that behaves, and a person who steers."""

import json
import os
import shutil
import signal
from datetime import UTC, date, datetime, timedelta

import pytest

from ralph_bot.attempt.workspace.checkout import Checkout
from ralph_bot.drivers.local.records import Records
from tests.rig.agent import says
from tests.rig.laptop import BRANCH, GATE, prd, wait_until

COMPLETE = "echo '<promise>COMPLETE</promise>'"


def test_done_on_the_last_allowed_iteration_exits_0(laptop, agent):
    laptop.configure('commit_prefix = "[Ralph]"')
    laptop.write({"prd.json": prd("Add", "Remove"), "PROMPT.md": "Prefer small functions."})
    config = laptop.read(".ralph/config.toml")
    agent.once("story", "echo one > one.txt", says(outcome="done", summary="Added it.", notes="Mind the cache."))

    output = laptop.expect(0, "run", "--max-iterations", "2")

    assert agent.calls == ["story US-1", "story US-2", "review"]
    assert "Prefer small functions." in agent.prompts[0]
    assert (laptop.branch, laptop.subjects) == (BRANCH, ["[Ralph] US-1: Add", "[Ralph] US-2: Remove"])
    assert laptop.git("show", "--format=%an", "--name-only", "HEAD^").split() == [
        "Tester",
        "one.txt",
        "prd.json",
        "progress.txt",
    ]
    assert [story["passes"] for story in json.loads(laptop.git("show", "HEAD^:prd.json"))["userStories"]] == [
        True,
        False,
    ]
    expected = prd("Add", "Remove").replace("false", "true").replace('""', '"Mind the cache."', 1)
    assert laptop.read("prd.json") == expected
    assert "Added it." in laptop.read("progress.txt")
    assert laptop.uncommitted == [".ralph/config.toml", "PROMPT.md"]
    assert laptop.read(".ralph/config.toml") == config
    assert "your own permissions" in output and "2 of 2 stories pass" in output and "\x1b" not in output

    laptop.git("stash", "--include-untracked")
    laptop.git("switch", "main")
    laptop.write({"prd.json": prd("Add", "Remove")})
    assert "would be overwritten" in laptop.expect(2, "run")
    assert laptop.read("prd.json") == prd("Add", "Remove")
    laptop.commit({})
    assert "your own permissions" not in laptop.expect(0, "run")
    assert (laptop.branch, len(agent.calls)) == (BRANCH, 3)


def test_a_persons_edits_and_commits_between_runs_count(laptop, agent):
    laptop.commit({"prd.json": prd("Add", "Remove", "List"), "PROGRESS.md": "# Log\r\n\r\nOld wisdom.\r\n"})
    assert laptop.status()["status"] == "not_started"
    assert "iteration limit" in laptop.expect(1, "run", "--once")
    assert laptop.status()["status"] == "open"
    assert (laptop.ticks, laptop.uncommitted) == ([True, False, False], [])

    laptop.commit({"mine.txt": "mine\n"})
    plan = json.loads(prd("Add", "Remove", "List them all"))
    plan["userStories"][1]["passes"] = True
    laptop.write({"prd.json": json.dumps(plan)})
    assert [story["passes"] for story in laptop.status()["stories"]] == [False, True, False]
    laptop.expect(0, "run", "--max-iterations", "2")

    assert agent.calls == ["story US-1", "story US-1", "story US-3", "review"]
    assert "Old wisdom." in agent.prompts[0]
    assert laptop.subjects == ["US-1: Add", "By hand", "US-1: Add", "US-3: List them all"]
    log = laptop.read("PROGRESS.md")
    assert log.startswith("# Log\r\n\r\nOld wisdom.\r\n\r\n## ") and log.count("## ") == 3
    assert not (laptop.path / "progress.txt").exists()
    text = laptop.expect(0, "status", "--verbose")
    assert "complete" in text and "- Add works" in text and "Gates: test passed." in text


def test_a_question_waits_for_a_note(laptop, agent):
    laptop.write({"prd.json": prd("Add")})
    agent.once("story", says(outcome="question", question="Which colour?"))

    output = laptop.expect(1, "run")
    assert "Which colour?" in output and "ralph note" in output and "/ralph " not in output
    assert "Which colour?" in laptop.expect(1, "run")
    assert (laptop.read("prd.json"), laptop.uncommitted) == (prd("Add"), ["prd.json"])

    laptop.expect(0, "note", "Make it teal.")
    assert laptop.status()["unread_notes"] == 1
    laptop.expect(0, "run")
    assert agent.calls == ["story US-1", "story US-1", "review"]
    assert "Make it teal." in agent.prompts[1]

    laptop.expect(0, "note", "Now a little darker.")
    laptop.expect(0, "run")
    assert agent.calls[3] == "feedback" and "Now a little darker." in agent.prompts[3]


def test_a_running_loop_takes_notes_refuses_a_second_and_leaves_other_work_trees_alone(laptop, agent):
    laptop.commit({"prd.json": prd("Add", "Remove")})
    other = laptop.work_tree("other")
    agent.once("story", "echo one > one.txt", laptop.hang())
    running = laptop.start("run")
    laptop.hung()

    assert f"already running in this work tree (process {running.pid})" in laptop.expect(2, "run")
    assert f"on {BRANCH} in another work tree" in other.expect(2, "run")
    other.write({"prd.json": prd("Paint", branch="ralph/paint")})
    other.expect(0, "run")
    assert "next iteration" in laptop.expect(0, "note", "Keep the old flag.")
    status = laptop.status()
    assert (status["status"], status["current"]) == ("running", {"step": "story", "story": "US-1"})
    laptop.release()

    assert running.result().code == 0
    # The second story did not reply to the note, so a `feedback` step took it up.
    assert (laptop.subjects, other.subjects) == (
        ["US-1: Add", "US-2: Remove", "Address review feedback"],
        ["US-1: Paint"],
    )
    assert ["Keep the old flag." in prompt for prompt in agent.prompts[:4]] == [False, False, False, True]


def test_a_bare_prompt_repeats_until_the_agents_own_promise_and_green_gates(laptop, agent):
    laptop.commit({"PROMPT.md": "Build widgets.\nWhen all is done, say <promise>COMPLETE</promise>.\n"})
    agent.once("story", "echo one > one.txt", 'cat "$PROMPT"', "echo; echo Laid the base")
    agent.once("story", "echo BROKEN > two.txt", COMPLETE)
    agent.once("story", "echo two > two.txt", "echo Finished the top")
    agent.once("story", COMPLETE)

    laptop.expect(0, "run")

    assert agent.calls == ["story PROMPT"] * 4
    assert all("Build widgets." in prompt for prompt in agent.prompts)
    assert laptop.git("log", "-2", "--format=%s").splitlines() == ["PROMPT: Finished the top", "PROMPT: Laid the base"]
    assert not laptop.has_broken_code_on_a_branch and not laptop.uncommitted

    laptop.write({"PROMPT.md": "Build gadgets.\n"})
    laptop.expect(1, "run", "--once")
    assert "Build gadgets." in agent.prompts[4]


def test_a_checklist_is_ticked_and_a_claim_that_the_review_confirms_is_recorded(laptop, agent):
    plan = "# Plan\n\n- [x] Old\n- [ ] Add\n  - it adds\n- [ ] Remove\n  - it removes\n\nThe end.  \n"
    laptop.commit({".ralph/fix_plan.md": plan})
    last = laptop.status()["stories"][-1]["id"]
    agent.once("story", says(outcome="done"), story=last)
    agent.always("review", says(summary="Fine.", confirmed=[last], unmet=[]))

    laptop.expect(0, "run")

    assert laptop.read(".ralph/fix_plan.md") == plan.replace("[ ]", "[x]")
    assert laptop.git("log", "-1", "--format=%s") == "Update the plan"
    assert (laptop.path / ".ralph/progress.txt").exists() and not laptop.uncommitted


def test_an_ignored_plan_is_written_but_never_committed_and_a_new_branch_name_archives_it(laptop, agent):
    laptop.commit({".gitignore": "prd.json\nprogress.txt\n"})
    laptop.write({"prd.json": prd("Add")})
    agent.once("story", "rm prd.json", "echo one > one.txt", "echo First feature")
    laptop.expect(0, "run")
    assert laptop.ticks == [True]
    assert laptop.git("diff", "--name-only", "main") == "one.txt"

    laptop.write({"prd.json": prd("Paint", branch="ralph/paint")})
    laptop.expect(0, "run")
    folder = f"archive/{date.today()}-widgets"
    assert laptop.read(f"{folder}/prd.json") == prd("Add").replace("false", "true")
    assert "First feature" in laptop.read(f"{folder}/progress.txt")
    assert "First feature" not in laptop.read("progress.txt")

    assert f"archive/{date.today()}-my-paint" in laptop.expect(0, "archive", "../my paint")
    assert "Paint" in laptop.read(f"archive/{date.today()}-my-paint/prd.json")
    refusal = laptop.expect(2, "status")
    assert "There is no plan" in refusal and "For a loop on GitHub, give --issue N" in refusal


def test_a_dry_run_prints_the_next_prompt_and_changes_nothing(laptop, agent):
    laptop.write({"prd.json": prd("Add"), ".ralph/prompts/story.extra.md": "Use tabs."})

    prompt = laptop.expect(0, "run", "--dry-run")

    assert (agent.calls, laptop.git("branch"), laptop.status()["status"]) == ([], "* main", "not_started")
    laptop.expect(0, "run")
    assert prompt == agent.prompts[0] and "Use tabs." in prompt


def test_a_timed_pause_is_spent_on_the_branch(laptop, agent):
    laptop.configure("max_calls_per_hour = 1")
    laptop.commit({"prd.json": prd("Add", "Remove")})
    running = laptop.start("run")
    wait_until(lambda: "Continuing at" in running.log.read_text())

    assert (laptop.branch, laptop.ticks, laptop.status()["status"]) == (BRANCH, [True, False], "paused")
    os.kill(running.pid, signal.SIGINT)
    assert running.result().code == 130


def test_a_pause_ends_by_itself(laptop, agent):
    laptop.configure("max_calls_per_hour = 1", "review = false")
    laptop.commit({"prd.json": prd("Add", "Remove")})
    laptop.expect(1, "run", "--once")
    # Long enough ago that the hour ends soon. On a slow machine it is over already.
    records = Records(Checkout(laptop.path))
    record = records.load(BRANCH, "prd.json")
    record.state.ledger[0].at = datetime.now(UTC) - timedelta(seconds=3598)
    records.save(record)

    laptop.expect(0, "run")

    assert laptop.ticks == [True, True]


def test_what_setup_leaves_behind_is_not_committed(laptop, agent):
    laptop.configure('setup = "mkdir -p deps && echo x > deps/lib"', "review = false")
    laptop.commit({"prd.json": prd("Add", "Remove")})

    laptop.expect(1, "run", "--once")
    laptop.expect(0, "run")

    assert laptop.uncommitted == []


def test_the_keys_of_ralph_zero_are_honoured_or_reported(laptop, agent):
    config = {
        "agent_command": "false",
        "files": {"prd": "docs/work.json", "progress": "docs/log.txt", "orchestrator_log": "o.log"},
        "git": {"commit_prefix": "[Z]", "auto_create_branch": False, "require_clean_tree": True},
        "quality_gates": {"test": {"cmd": GATE, "blocking": True, "timeout": 60}},
    }
    laptop.write({"zero.json": json.dumps(config), "docs/work.json": prd("Add")})

    output = laptop.expect(0, "run", "--config", "zero.json", "--agent-command", agent.command)

    assert (laptop.branch, laptop.git("log", "-1", "--format=%s")) == ("main", "[Z] US-1: Add")
    assert "US-1" in laptop.read("docs/log.txt")
    assert [line.split("`")[1] for line in output.splitlines() if "no effect" in line] == [
        "files.orchestrator_log",
        "git.require_clean_tree",
    ]


@pytest.mark.parametrize(
    ("files", "arguments", "says_so"),
    [
        ({"prd.json": "{"}, [], "prd.json"),
        ({"prd.json": '{"userStories": []}'}, [], "no stories"),
        ({"prd.json": prd("Add", branch="no good")}, [], "another `branchName`"),
        ({".ralph/config.toml": "max_iteration = 3"}, [], "max_iterations"),
        ({}, ["--agent-command", "no-such-agent --go"], "no-such-agent"),
        ({}, ["--agent-command", "./agent.sh --go"], "`./agent.sh` is not an executable file"),
        ({"progress.txt/old": ""}, [], "keeps its progress in progress.txt"),
        ({}, ["--agent-command", ""], "is empty"),
        ({}, ["--config", "missing.toml"], "missing.toml cannot be read"),
        ({}, ["missing.json"], "no plan file at missing.json"),
        ({"../.gitconfig": ""}, [], "git config user.name"),
    ],
)
def test_bad_input_exits_2_and_changes_nothing(laptop, agent, files, arguments, says_so):
    files = {"prd.json": prd("Add"), **files}
    laptop.write(files)

    assert says_so in laptop.expect(2, "run", *arguments)

    assert (agent.calls, laptop.git("branch")) == ([], "* main")
    assert {name: laptop.read(name) for name in files} == files


def test_it_needs_a_repository_with_a_commit(laptop):
    shutil.rmtree(laptop.path / ".git")
    laptop.write({"prd.json": prd("Add")})
    assert "git init" in laptop.expect(2, "run", GIT_CEILING_DIRECTORIES=str(laptop.home))
    laptop.git("init")
    assert "no commit yet" in laptop.expect(2, "run")


def test_a_branch_that_lacks_the_plan_is_not_checked_out(laptop):
    laptop.git("branch", BRANCH)
    laptop.commit({"prd.json": prd("Add")})

    assert f"{BRANCH} exists and has no prd.json" in laptop.expect(2, "run")
    assert laptop.branch == "main"


def test_a_plan_that_git_converts_to_crlf_is_committed_with_only_its_flag_changed(laptop):
    laptop.commit({".gitattributes": "* text eol=crlf\n", "prd.json": prd("Add").replace("\n", "\r\n")})

    laptop.expect(0, "run")

    assert laptop.git("diff", "--numstat", "main", "--", "prd.json").split() == ["1", "1", "prd.json"]
    assert laptop.read("prd.json") == prd("Add").replace("false", "true").replace("\n", "\r\n")
    assert not laptop.uncommitted


def test_a_split_story_is_ticked_when_all_its_parts_pass(laptop, agent):
    laptop.commit({"prd.json": prd("Add")})
    for number in range(3):
        agent.once("story", f"echo BROKEN {'x' * number} > widget.txt", story="US-1")
    agent.once("story", "echo mended > widget.txt", story="US-1.1")

    laptop.expect(1, "run", "--max-iterations", "5")
    assert (agent.calls[3:], laptop.ticks) == (["split US-1", "story US-1.1"], [False])
    laptop.expect(0, "run")
    assert (agent.calls[5:], laptop.ticks) == (["story US-1.2", "review"], [True])


def test_an_open_item_that_no_story_holds_is_named_before_the_run_and_with_its_ending(laptop):
    laptop.commit({"fix_plan.md": "# Plan\n\n| Done | Task |\n|---|---|\n| [ ] | Export |\n\n- [ ] Import\n"})

    before, _, after = laptop.expect(0, "run").partition("Iteration 1")

    assert 'the first "| [ ] | Export |") will not be built' in before
    assert 'the first "| [ ] | Export |") will not be built' in after


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_progress_and_guidance_saved_on_windows_are_read_and_continued(laptop, agent, encoding):
    (laptop.path / "progress.txt").write_bytes("Café opened\r\n".encode(encoding))
    (laptop.path / "PROMPT.md").write_bytes("Mind the señor\r\n".encode(encoding))
    laptop.commit({"prd.json": prd("Add")})
    agent.once("story", "echo one > one.txt", """echo '{"outcome": "done", "summary": "Crème added"}'""")

    prompt = laptop.expect(0, "run", "--dry-run")
    laptop.expect(0, "run")

    assert "Café opened" in prompt
    assert "Mind the señor" in prompt
    progress = (laptop.path / "progress.txt").read_bytes().decode(encoding)
    assert progress.startswith("Café opened\r\n\r\n## ")
    assert "Crème added" in progress
