"""Stores many finished loops and their pull requests in the fake GitHub, without running any."""

from ralph_bot.fake_github import issues
from ralph_bot.fake_github.models import PullData, Token
from ralph_bot.git.command import ACTIONS_BOT
from ralph_bot.loop.model.result import Usage
from ralph_bot.loop.model.status import Status
from ralph_bot.loop.model.target import default_branch_name
from ralph_bot.store.git_ref import archive_ref, state_ref, summary_of
from tests.rig.engine import Loop


def inline(content):
    """Encode a message or a file for `git fast-import`."""
    return b"data %d\n%b\n" % (len(content), content)


def store_merged_loops(github, count):
    """Each has five stories and a review. Every second one is archived. Return the states."""
    repo, now, template = github.repo, github.site.now(), Loop(stories=5).run_out().state
    states, stream = [], bytearray()
    for index in range(count):
        state = template.model_copy(deep=True)
        state.issue, state.status = issues.new_issue(repo, Token("alice"), "A feature", "").number, Status.MERGED
        state.target.branch, state.started_at = default_branch_name(state.issue), now
        for run in state.ledger:
            run.at = run.ready_at = now
            run.usage = Usage(agent="claude", model=f"model-{index % 3}", cost_usd=0.01 * (1 + index % 7))
        pull = PullData(state.target.branch, "main", repo.head(), False, merged=True, closed_at=now)
        pull.merged_authors = [ACTIONS_BOT.name] * 5
        opened = issues.new_issue(repo, Token(ACTIONS_BOT.name), "A feature", "")
        opened.pull, opened.is_open = pull, False
        ref = archive_ref(state.issue) if index % 2 else state_ref(state.issue)
        stream += f"commit {ref}\ncommitter {ACTIONS_BOT} now\n".encode()
        stream += inline(f"merged\n\n{summary_of(state, now, acted=True).model_dump_json()}\n".encode())
        for name, text in {
            "state.json": state.model_dump_json(indent=1, exclude={"plan", "progress"}),
            "prd.json": state.plan.model_dump_json(indent=2, by_alias=True),
            "progress.txt": f"{state.progress}{index}\n",
        }.items():
            stream += f"M 100644 inline {name}\n".encode() + inline(text.encode())
        states.append(state)
    repo.storage.git("fast-import", "--quiet", "--date-format=now", stdin=bytes(stream))
    repo.refs = repo.storage.objects.refs()
    return states


def user_env(github, login="alice"):
    """The variables with which a person's `ralph` reaches the fake GitHub."""
    site = github.site
    return {"GITHUB_API_URL": site.api_url, "GITHUB_SERVER_URL": site.url, "GH_TOKEN": site.issue_token(Token(login))}
