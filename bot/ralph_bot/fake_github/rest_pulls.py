"""REST: pull requests and reviews."""

from typing import Any

from flask import request

from ralph_bot.fake_github import issues, pulls
from ralph_bot.fake_github.models import or_404
from ralph_bot.fake_github.routing import Call, Routes, page

route = Routes("pulls")


@route("POST /pulls")
def create_pull(call: Call) -> Any:
    body = call.body
    text, is_draft = body.get("body") or "", body.get("draft", False)
    issue = pulls.open_pull(call.repo, call.by, body["head"], body["base"], body["title"], text, is_draft)
    return call.json.pull(*call.repo.pull(issue.number)), 201


@route("GET /pulls", reads="pull_requests")
def list_pulls(call: Call) -> Any:
    state = request.args.get("state", "open")
    found = [pair for pair in call.repo.pulls() if state in ("all", "open" if pair[0].is_open else "closed")]
    if head := request.args.get("head"):
        found = [pair for pair in found if head == f"{(pair[1].fork or call.repo.name).split('/')[0]}:{pair[1].branch}"]
    return page(found[::-1], lambda pair: call.json.pull(*pair))


@route("GET /pulls/<int:number>", reads="pull_requests")
def get_pull(call: Call, number: int) -> Any:
    return call.json.pull(*call.repo.pull(number))


@route("PATCH /pulls/<int:number>")
def edit_pull(call: Call, number: int) -> Any:
    issue, pull = call.repo.pull(number)
    call.repo.require(call.by, "pull_requests", "write")
    issues.edit_issue(call.repo, call.by, issue, call.body.get("title"), call.body.get("body"), call.body.get("state"))
    return call.json.pull(issue, pull)


@route("PUT /pulls/<int:number>/merge")
def merge_pull(call: Call, number: int) -> Any:
    sha = pulls.merge(call.repo, call.by, number)
    return {"sha": sha, "merged": True, "message": "Pull Request successfully merged"}


@route("POST /pulls/<int:number>/requested_reviewers")
def request_review(call: Call, number: int) -> Any:
    issue, pull = call.repo.pull(number)
    pulls.request_review(call.repo, call.by, issue, pull, call.body["reviewers"])
    return call.json.pull(issue, pull), 201


@route("POST /pulls/<int:number>/reviews")
def create_review(call: Call, number: int) -> Any:
    comments = [_inline(comment) for comment in call.body.get("comments", ())]
    review = pulls.review(call.repo, call.by, number, call.body.get("event", ""), call.body.get("body", ""), comments)
    return call.json.review(call.repo.issue(number), review)


@route("GET /pulls/<int:number>/reviews", reads="pull_requests")
def list_reviews(call: Call, number: int) -> Any:
    issue, pull = call.repo.pull(number)
    return page(pull.reviews, lambda review: call.json.review(issue, review))


@route("GET /pulls/<int:number>/comments", reads="pull_requests")
def list_review_comments(call: Call, number: int) -> Any:
    issue, pull = call.repo.pull(number)
    found = [(thread, text) for thread in pull.threads for text in thread.comments]
    return page(found, lambda pair: call.json.review_comment(issue, *pair))


@route("POST /pulls/<int:number>/comments")
def create_review_comment(call: Call, number: int) -> Any:
    if "in_reply_to" in call.body:
        return reply(call, number, call.body["in_reply_to"])
    issue, pull = call.repo.pull(number)
    pulls.review(call.repo, call.by, number, "COMMENT", "", [_inline(call.body)])
    return call.json.review_comment(issue, pull.threads[-1], pull.threads[-1].comments[0]), 201


@route("POST /pulls/<int:number>/comments/<int:comment_id>/replies")
def reply(call: Call, number: int, comment_id: int) -> Any:
    issue, pull = call.repo.pull(number)
    thread = or_404(next((one for one in pull.threads if any(text.id == comment_id for text in one.comments)), None))
    comment = pulls.reply(call.repo, call.by, issue, thread, call.body["body"])
    return call.json.review_comment(issue, thread, comment), 201


def _inline(comment: dict[str, Any]) -> pulls.Inline:
    line = comment.get("line") or comment.get("position", 1)
    return pulls.Inline(comment["path"], line, comment["body"], comment.get("start_line"))
