"""Reads the state and then GitHub, in that order, so that the facts are never older than the state."""

import re
from dataclasses import dataclass, replace
from datetime import datetime

from ralph_bot.config import Config
from ralph_bot.config.chores import Chore
from ralph_bot.config.load import load_config
from ralph_bot.drivers.steer.session import Session
from ralph_bot.drivers.steer.trust import Trust
from ralph_bot.errors import BadInput
from ralph_bot.github.issue_reader import read_defaults, read_issue
from ralph_bot.github.link_reader import open_among
from ralph_bot.github.models import IssueView, LabelChange, Post
from ralph_bot.github.relations import relations_in
from ralph_bot.loop.model.epic import ChildOf
from ralph_bot.loop.model.facts import Facts
from ralph_bot.loop.model.pull_text import MAX_TEMPLATE, PullForm
from ralph_bot.loop.model.state import LABEL, State
from ralph_bot.loop.model.ticket import IssueText
from ralph_bot.loop.rules.commands import chosen_base
from ralph_bot.loop.rules.requested_review import as_labelling
from ralph_bot.store.chores import MEASUREMENTS, measurement_number
from ralph_bot.store.git_ref import Stored
from ralph_bot.store.ref_index import RefIndex
from ralph_bot.text.messages.commits import MORE_STORIES
from ralph_bot.text.messages.markers import FINDING

# As many as GitHub lets an issue link. Each one in another repository costs a request.
MAX_BLOCKERS = 50


@dataclass(frozen=True)
class Snapshot:
    session: Session
    ref_index: RefIndex
    stored: Stored | None
    view: IssueView
    config: Config
    facts: Facts
    trust: Trust
    # Ralph's own comments by key, oldest first.
    own: dict[str, list[Post]]
    now: datetime

    def remove_duplicates(self) -> None:
        """Delete the newer comment when two processes have created the same one."""
        for _, *duplicates in self.own.values():
            for duplicate in duplicates:
                self.session.comments.delete(duplicate)


def take_snapshot(session: Session, number: int) -> Snapshot | int | None:
    """Read an issue. For Ralph's own pull request return its issue's number, and for one that is gone None."""
    ref_index = session.refs
    stored, branch = session.mirror.stored(ref_index, number), ref_index.branch(number)
    is_measurement, as_pull = number in MEASUREMENTS, stored is not None and stored.state.is_pull
    view = _chore_as_issue(session, number) if is_measurement else read_issue(session.client, number, branch, as_pull)
    if isinstance(view, str):
        if (owner := ref_index.issue_of(view)) not in (None, number):
            return owner
        view = read_issue(session.client, number, branch := view or branch, as_pull=True)
    if not isinstance(view, IssueView):
        return None
    now, state = session.client.now, stored.state if stored else None
    config, config_error = configuration(session, view)
    trust = Trust(session, view, state, config)
    labelling = trust.labelling()
    own: dict[str, list[Post]] = {}
    for post in sorted(view.posts, key=lambda post: post.id):
        if key := trust.own_key(post):
            own.setdefault(key, []).append(post)

    comments, vouching = trust.comments(), labelling
    if view.other_pull and (state is None or state.is_review_only) and not (labelling and labelling.by_writer):
        vouching = as_labelling(comments, now)
    issue_text, edit_ignored = trust.issue_text(vouching)
    link = state.active_child_of if state else ChildOf(epic=labelling.epic) if labelling and labelling.epic else None
    link = link and (ref_index.asked_of(number, link.epic) or link)
    named = {} if view.other_pull or is_measurement else _named_blockers(session, number, state, issue_text, link)
    chosen = chosen_base(comments) or (state.target.chosen_base if state else None)
    chosen = chosen or (link.base if link else None)
    other, head = view.other_pull, ref_index.branch_head(number)
    if other and state is None and not other.is_from_fork:
        # Ralph's refs do not list this branch before the loop has a state.
        head = other.head
    if other and (state is None or state.is_adopted):
        if labelling and view.is_open and not other.is_from_fork:
            other = replace(other, is_protected=session.repository.is_protected(other.branch))
        base, base_head = _base(session, view, None, other.base)
    else:
        base, base_head = _base(session, view, state, chosen or config.base_branch)
    facts = Facts(
        issue=number,
        issue_text=issue_text,
        base_branch=base,
        base_head=base_head,
        config_commit=view.default_head or "",
        labelling=labelling,
        delivery="measurement" if is_measurement else "pull_request",
        default_branch=view.default_branch,
        identity=view.viewer,
        issue_open=trust.is_open() or _outlives_its_issue(state, view),
        labels=trust.labels(link.labels if link else ()),
        issue_type=view.issue_type,
        has_links=not is_measurement,
        blocked_by=tuple(dict.fromkeys([*view.blocked_by, *filter(named.get, named)])),
        named_blockers=named,
        child_of=link,
        edit_ignored=edit_ignored,
        config_error=config_error,
        branch=branch,
        branch_head=head,
        other_pull=other,
        head_expects_more=MORE_STORIES in ref_index.messages.get(head or "", ""),
        pull=view.pull.facts if view.pull else None,
        pull_reopened_by_outsider=trust.pull_reopened_by_outsider(),
        pull_form=_pull_form(view, config),
        starts_ci=session.push_token is not None or not session.in_actions,
        comments=comments,
        comment_keys=_comment_keys(view, state),
        resolved=_resolved(view, own),
        repo_pause=ref_index.record.pause,
        posted={key: (posts[0].created_at, posts[0].id) for key, posts in own.items()},
    )
    return Snapshot(session, ref_index, stored, view, config, facts, trust, own, now)


def _pull_form(view: IssueView, config: Config) -> PullForm:
    allowed = view.labels if config.allowed_labels is None else filter(None, map(str.strip, config.allowed_labels))
    pull = view.pull if view.pull and view.pull.facts.state == "open" else None
    return PullForm(
        title=pull.title if pull else "",
        labels=pull.labels if pull else [],
        template=view.pull_template[:MAX_TEMPLATE],
        subjects=[subject for subject in view.recent_subjects if not subject.startswith("Merge ")][:8],
        allowed_labels=[label for label in allowed if label.lower().partition(":")[0].strip() != LABEL],
    )


def measured_chore(session: Session, config: Config, number: int) -> Chore | None:
    """Return the chore whose goal the loop of this number measures, if that chore is due."""
    for name, entry in session.refs.record.chores.items():
        if (chore := config.chores.get(name)) and measurement_number(name) == number:
            return chore if entry.is_due(chore, session.client.now) else None
    return None


def _chore_as_issue(session: Session, number: int) -> IssueView | None:
    """Return the issue that the chore would open."""
    view = read_defaults(session.client)
    if (chore := measured_chore(session, configuration(session, view)[0], number)) is None:
        return None
    labelled = LabelChange("chore", LABEL, True, view.viewer, session.client.now)
    return replace(view, number=number, author=view.viewer, body=chore.body, labelled=labelled)


def _named_blockers(
    session: Session, number: int, state: State | None, text: IssueText, link: ChildOf | None
) -> dict[str, bool]:
    """Return the blockers that the issue's text or its epic names, and whether each is open."""
    relations = relations_in(f"{text.title}\n\n{text.body}", session.address, in_epic=link is not None)
    names = [*relations.own_blockers, *relations.blockers.get(f"#{number}", ()), *(link.after if link else ())]
    # An epic stays open until its children are closed.
    names = [name for name in names if name not in (f"#{number}", link and f"#{link.epic}")][:MAX_BLOCKERS]
    known = state.named_blockers if state else {}
    still_open = open_among(session.client, {name for name in names if known.get(name, True)})
    return {name: name in still_open for name in names}


def _outlives_its_issue(state: State | None, view: IssueView) -> bool:
    """Return whether a closed issue is no request to stop.

    The merge before a follow-up has closed it, and a fork's pull request is often closed in favour of Ralph's.
    """
    return bool(state and (state.merged_pulls or (state.target.fork_commit and view.pull)))


def _base(session: Session, view: IssueView, state: State | None, wanted: str | None) -> tuple[str, str | None]:
    """Return the base branch and its head. A loop with a commit keeps its base while that exists."""
    kept = [state.target.base] if state and state.head else []
    for name in dict.fromkeys([*kept, wanted or view.default_branch]):
        head = view.default_head if name == view.default_branch else session.repository.branch_head(name)
        if head:
            break
    return name, head


def configuration(session: Session, view: IssueView) -> tuple[Config, str]:
    files = view.config_files
    try:
        return load_config(lambda path: session.repository.blob(files[path]) if path in files else None).config, ""
    except BadInput as error:
        return Config(), str(error)


def _comment_keys(view: IssueView, state: State | None) -> frozenset[str]:
    """Return the keys of the comments that exist. Notes on an earlier pull request are assumed to."""
    read = (view.number, view.pull.facts.number if view.pull else 0)
    notes = state.inbox.notes if state else []
    earlier = [note.key for note in notes if (on := re.search(r"/pull/(\d+)#", note.url)) and int(on[1]) not in read]
    return frozenset([*earlier, *(post.key for post in view.posts)])


def _resolved(view: IssueView, own: dict[str, list[Post]]) -> frozenset[str]:
    """Return the comments in resolved threads, except threads that Ralph answered: people reply in those."""
    answered = {post.thread for key, posts in own.items() for post in posts if not key.startswith(FINDING)}
    return frozenset(post.key for post in view.posts if post.resolved and post.thread not in answered)
