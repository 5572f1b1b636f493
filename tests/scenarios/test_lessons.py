"""A correction on one pull request reaches the prompt of a later issue."""

import json

import pytest
from inline_snapshot import snapshot

from ralph_bot.git.command import Remote
from ralph_bot.loop.model.lesson import Lesson
from ralph_bot.store.lessons import MAX_LESSONS, with_lessons
from ralph_bot.store.repo_record import RepoRecord
from tests.rig.agent import says
from tests.rig.github import ONE_STORY
from tests.rig.history import user_env

RULE = "Always keep money in whole cents."


def first_prompt(github, agent, body):
    calls = len(agent.calls)
    github.open_issue(f"{ONE_STORY}\n{body}")
    github.run_until(lambda: len(agent.calls) > calls)
    return agent.prompts[calls]


@pytest.mark.usefixtures("without_review")
@pytest.mark.comments("ready", "thread")
def test_a_correction_reaches_a_later_issue_that_touches_the_same_files(github, agent, laptop):
    agent.once("story", "mkdir shop; echo 1.5 > shop/cart.py")
    issue = github.open_issue(ONE_STORY)
    github.run_until_idle()
    issue.hear()
    issue.pull_request.review("COMMENT", "", [("shop/cart.py", 1, f"This will round badly. {RULE}")], by="bob")
    comment = issue.pull_request.threads[0].comments[0]
    lesson = {"id": f"thread-{comment.id}", "rule": RULE, "paths": ["shop/cart.py", "made/up.py"]}
    agent.once("feedback", "echo 150 > shop/cart.py", says(outcome="done", lessons=[lesson]))
    github.run_until_idle()
    assert '"lessons"' in agent.prompts[-1] and f"> {RULE}" in issue.hear()
    command, env = ("lessons", "--repo", "acme/app"), user_env(github)
    assert laptop.expect(0, *command, **env) == "Ralph has no lessons for acme/app.\n"

    issue.pull_request.merge()
    github.run_until_idle()
    issue.comment("/ralph lessons")
    github.run_until_idle()

    assert issue.hear() == snapshot("""\
Ralph gives these lessons to the agent when it works on their files. To delete one, comment `/ralph forget lesson N`.

- **Lesson 1**, from [bob], for `shop/cart.py`: Always keep money in whole cents.\
""")
    (kept,) = json.loads(laptop.expect(0, *command, "--json", **env))
    assert kept["url"].endswith(f"/pull/2#discussion_r{comment.id}")
    assert github.repo.storage.objects.files_under("main") == [".ralph/config.toml", "README.md", "shop/cart.py"]
    assert f"- {RULE} (in shop/cart.py)" in first_prompt(github, agent, "- The total in cart.py has a discount")
    assert RULE not in first_prompt(github, agent, "- README.md has a logo")

    assert "There is no lesson 2" in laptop.expect(2, *command, "--forget", "1", "--forget", "2", **env)
    assert "write access" in laptop.expect(1, *command, "--forget", "1", **user_env(github, "tina"))
    assert laptop.expect(0, *command, "--forget", "1", **env) == "Lesson 1 is deleted.\n"
    assert laptop.expect(0, *command, "--json", **env) == "[]\n"


def test_a_lesson_goes_when_its_files_do_and_the_oldest_go_when_there_are_too_many(github):
    def lesson(text, *paths, branch="main"):
        return Lesson(text=text, author="bob", note="thread-1", url="", paths=list(paths), branch=branch)

    def summary(record):
        return [(each.number, each.text, each.paths) for each in record.lessons]

    remote = Remote(github.repo.storage.path.as_uri())
    github.push({"shop/cart.py": "", "shop/tax.py": "", "old/a b.py": ""})
    github.push({"next.py": ""}, "dev")
    new = [lesson("A", "old"), lesson("B", "old/a b.py", "shop/cart.py"), lesson("C", "next.py", branch="dev")]
    record = with_lessons(RepoRecord(), new, remote)
    assert summary(record) == [(1, "A", ["old"]), (2, "B", ["old/a b.py", "shop/cart.py"]), (3, "C", ["next.py"])]

    github.push({"old/a b.py": None})
    github.set_branch("dev", None)
    record = with_lessons(record, [lesson("D", "shop"), lesson("b", "shop/tax.py")], remote)
    assert summary(record) == [(4, "D", ["shop"]), (2, "b", ["shop/cart.py", "shop/tax.py"])]

    record = with_lessons(record, [lesson(f"Rule {n}", ".") for n in range(MAX_LESSONS - 1)], remote)
    assert (len(record.lessons), record.lessons[0].text) == (MAX_LESSONS, "b")
