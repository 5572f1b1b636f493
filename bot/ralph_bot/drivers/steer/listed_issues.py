"""Reads the issues that a tracking issue lists by number, so that they can become stories as sub-issues do."""

from datetime import datetime

from ralph_bot.drivers.steer.session import Session
from ralph_bot.drivers.steer.trust import Trust
from ralph_bot.drivers.steer.vouching import EarlierTexts, is_unchanged_since, title_at
from ralph_bot.github.client import Uncertain
from ralph_bot.github.link_reader import LinkedIssue, read_links
from ralph_bot.github.references import IssueLink
from ralph_bot.github.repository import SubIssue
from ralph_bot.loop.model.links import Omission


def listed_issues(session: Session, trust: Trust, links: list[IssueLink], labelled_at: datetime) -> dict[int, SubIssue]:
    """Return them by number. An outsider's is as it stood at the label, and is left out if that text is unknown."""
    found = read_links(session.client, list(dict.fromkeys(links))).values()
    if Omission.UNAVAILABLE in found:
        raise Uncertain("GitHub did not return the issues that this one lists.")
    issues = [each for each in found if isinstance(each, LinkedIssue) and not each.is_pull]
    texts = EarlierTexts(session.client, [(issue.description, labelled_at) for issue in issues], {})
    listed = {}
    for issue in issues:
        post, is_open = issue.description, issue.state == "open"
        if not is_unchanged_since(post, labelled_at) and trust.is_writers(post):
            title, body = issue.title, post.body
        elif (earlier := texts.at(post, labelled_at)) is not None:
            title, body = title_at(issue, labelled_at) or f"#{issue.number}", earlier
        else:
            continue
        repo = session.address.repo
        listed[issue.number] = SubIssue(issue.number, repo, title, body, post.author, issue.completed, is_open)
    return listed
