"""REST: issues, comments, labels and reactions."""

from datetime import datetime
from typing import Any

from flask import request

from ralph_bot.fake_github import issues
from ralph_bot.fake_github.routing import Call, Routes, page

route = Routes("issues")


@route("POST /issues")
def create_issue(call: Call) -> Any:
    body = call.body
    issue = issues.open_issue(call.repo, call.by, body["title"], body.get("body") or "", body.get("labels", []))
    return call.json.issue(issue), 201


@route("GET /issues", reads="issues")
def list_issues(call: Call) -> Any:
    state, labels = request.args.get("state", "open"), set(filter(None, request.args.get("labels", "").split(",")))
    labelled = [issue for issue in call.repo.issues.values() if labels <= set(issue.labels)]
    found = [issue for issue in labelled if state in ("all", "open" if issue.is_open else "closed")]
    return page(found if request.args.get("direction") == "asc" else found[::-1], call.json.issue)


@route("GET /issues/<int:number>", reads="issues")
def get_issue(call: Call, number: int) -> Any:
    return call.json.issue(call.repo.issue(number))


@route("PATCH /issues/<int:number>")
def edit_issue(call: Call, number: int) -> Any:
    issue, body = call.repo.issue(number), call.body
    issues.edit_issue(call.repo, call.by, issue, body.get("title"), body.get("body"), body.get("state"))
    if "labels" in body:
        for label in set(issue.labels) ^ set(body["labels"]):
            issues.set_label(call.repo, call.by, issue, label, label in body["labels"])
    return call.json.issue(issue)


@route("GET /issues/<int:number>/sub_issues", reads="issues")
def list_sub_issues(call: Call, number: int) -> Any:
    return page([call.repo.issue(child) for child in call.repo.issue(number).sub_issues], call.json.issue)


@route("GET /issues/<int:number>/labels", reads="issues")
def list_labels(call: Call, number: int) -> Any:
    return page(call.repo.issue(number).labels, call.json.label)


@route("POST /issues/<int:number>/labels")
def add_labels(call: Call, number: int) -> Any:
    issue = call.repo.issue(number)
    for label in call.body if isinstance(call.body, list) else call.body["labels"]:
        issues.set_label(call.repo, call.by, issue, label, True)
    return [call.json.label(label) for label in issue.labels]


@route("DELETE /issues/<int:number>/labels/<label>")
def remove_label(call: Call, number: int, label: str) -> Any:
    issue = call.repo.issue(number)
    issues.set_label(call.repo, call.by, issue, label, False)
    return [call.json.label(label) for label in issue.labels]


@route("GET /issues/<int:number>/comments", reads="issues")
def list_comments(call: Call, number: int) -> Any:
    issue = call.repo.issue(number)
    return page(issue.comments, lambda text: call.json.comment(issue, text))


@route("GET /issues/comments", reads="issues")
def list_all_comments(call: Call) -> Any:
    since = request.args.get("since", call.repo.created_at, datetime.fromisoformat)
    every = [(issue, text) for issue in call.repo.issues.values() for text in issue.comments]
    found = [call.json.comment(issue, text) for issue, text in every if (text.edited_at or text.created_at) >= since]
    field, is_descending = f"{request.args.get('sort', 'created')}_at", request.args.get("direction") == "desc"
    return page(sorted(found, key=lambda comment: comment[field], reverse=is_descending), dict)


@route("POST /issues/<int:number>/comments")
def create_comment(call: Call, number: int) -> Any:
    issue = call.repo.issue(number)
    return call.json.comment(issue, issues.comment(call.repo, call.by, issue, call.body["body"])), 201


@route("GET /issues/comments/<int:comment_id>", reads="issues")
def get_comment(call: Call, comment_id: int) -> Any:
    issue, _, text = issues.find_comment(call.repo, comment_id)
    return call.json.comment(issue, text)


@route("PATCH /issues/comments/<int:comment_id>")
def edit_comment(call: Call, comment_id: int) -> Any:
    return call.json.comment(*issues.change_comment(call.repo, call.by, comment_id, call.body["body"]))


@route("DELETE /issues/comments/<int:comment_id>")
@route("DELETE /pulls/comments/<int:comment_id>")
def delete_comment(call: Call, comment_id: int) -> None:
    issues.change_comment(call.repo, call.by, comment_id, None)


@route("GET /issues/<int:number>/reactions", reads="issues")
def list_issue_reactions(call: Call, number: int) -> Any:
    return page(call.repo.issue(number).reactions, lambda reaction: call.json.reaction(*reaction))


@route("GET /issues/comments/<int:comment_id>/reactions", reads="issues")
@route("GET /pulls/comments/<int:comment_id>/reactions", reads="pull_requests")
def list_comment_reactions(call: Call, comment_id: int) -> Any:
    text = issues.find_comment(call.repo, comment_id)[2]
    return page(text.reactions, lambda reaction: call.json.reaction(*reaction))
