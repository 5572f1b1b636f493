"""The rules for a merged pull request: they keep its lessons, and start a follow-up when a writer asks for more."""

from dataclasses import replace

from ralph_bot.loop.model.facts import COMMANDS_VALID_FOR, Comment, Moment
from ralph_bot.loop.model.notices import Topic
from ralph_bot.loop.model.state import PullWork, State
from ralph_bot.loop.model.status import Reason, Status
from ralph_bot.loop.model.stories import Review
from ralph_bot.loop.model.target import MergedPull, Target, default_branch_name
from ralph_bot.loop.model.ticket import Note
from ralph_bot.loop.notes import is_thanks, note_text
from ralph_bot.loop.results.lessons import wording
from ralph_bot.loop.rules import repository
from ralph_bot.loop.rules.commands import apply_commands, chosen_base
from ralph_bot.loop.rules.comments import UNVERIFIED
from ralph_bot.loop.rules.moves import Move, RuleContext
from ralph_bot.loop.rules.new_loop import is_request, recent_comments
from ralph_bot.loop.rules.repository import REPO_COMMANDS
from ralph_bot.model import digest

_NEED_NO_OPEN_LOOP = {"say", "base", "include", *REPO_COMMANDS, *repository.COMMANDS}
_LABELLED_AGAIN = "The issue was labelled again after the merge. Build only what it and the new notes still ask for."


def start_follow_up(ctx: RuleContext) -> Move | None:
    state, facts = ctx.state, ctx.facts
    requests = [each for each in recent_comments(facts.comments, ctx.now) if is_request(each) and _is_new(ctx, each)]
    label = facts.labelling if facts.labelling and facts.labelling.by_writer else None
    is_relabelled = label and label.event != state.label_event and label.at >= ctx.now - COMMANDS_VALID_FOR
    if not (requests or (is_relabelled and facts.issue_open)) or state.tickets:
        return None
    if not label:
        key = f"needs-label-{requests[-1].key}"
        is_new = state.notify(Topic.ANSWER, key, requests[-1].on_pull, answer="follow_up_needs_label")
        return ctx.update("ask for the label") if is_new else None
    # Ralph is about to stop reading the merged pull request, so it first says there where the work goes on.
    if not state.is_adopted and any(request.on_pull for request in requests):
        key = f"follow-up-{requests[0].key}"
        state.notify(Topic.ANSWER, key, on_pull=True, answer="follow_up_started")
        if any(notice.key == key for notice in state.outbox.notices):
            return ctx.idle("announce a follow-up")

    goals = (
        [request.words.strip() for request in requests] or _left_to_do(ctx) or [state.issue_text.title, _LABELLED_AGAIN]
    )
    _close_merged_pull(ctx, note_text("\n\n".join(goals)))
    state.status, state.label_event = Status.QUEUED, label.event
    state.labeller = requests[-1].author if requests else label.actor
    state.inbox.applied += [request.key for request in requests]
    _read_comments(ctx, since=requests[0].at if requests else None)
    return ctx.idle("start a follow-up")


def _overtaken(ctx: RuleContext) -> list[Note]:
    """Return the notes that still waited for an agent, or for its commit, at the merge."""
    current = ctx.facts.comment_keys - ctx.facts.resolved
    return [note for note in ctx.state.inbox.notes if (note.needs_answer or note.is_unread) and note.key in current]


def _left_to_do(ctx: RuleContext) -> list[str]:
    stories = [story for story in ctx.state.stories_that_are("open", "blocked") if not ctx.state.is_batch(story.id)]
    return [*(note.text for note in _overtaken(ctx) if not note.quoted), *(story.title for story in stories)]


def _report_overtaken_work(ctx: RuleContext) -> Move | None:
    """Say what was asked for and is not in the merge."""
    state, pull, notes = ctx.state, ctx.facts.pull, _overtaken(ctx)
    if pull is None:
        return None
    # A loop that was never ready shows its open stories as it always has. After that, only a request opens one.
    stories = state.stories_that_are("open") if notes or state.ready_after is not None else []
    # GitHub accepts a push to the branch of a pull request that has just been merged.
    is_behind = pull.head in [run.commit for run in state.current_runs if run.commit][:-1]
    is_new = (notes or stories or is_behind) and state.notify(
        Topic.ANSWER,
        f"overtaken-{pull.number}",
        on_pull=True,
        answer="overtaken",
        urls=" ".join(note.url for note in notes),
        stories=", ".join(story.id for story in stories),
        commit=(is_behind and state.head) or "",
    )
    return ctx.update("report what the merge lacks") if is_new else None


def answer_after_merge(ctx: RuleContext) -> Move | None:
    """Reply to a command that a merged loop cannot carry out, such as `/ralph update`."""
    for comment in ctx.facts.comments:
        verbs = comment.verbs - _NEED_NO_OPEN_LOOP
        is_meant = comment.by_writer and verbs and "ignore" not in verbs
        if is_meant and comment.is_recent(ctx.now) and _is_new(ctx, comment):
            answer = "help" if "help" in verbs else "merged"
            if ctx.state.notify(Topic.ANSWER, f"merged-{comment.key}", comment.on_pull, answer=answer):
                return ctx.update("answer a command after the merge")
    return _report_overtaken_work(ctx)


def end_answered_follow_up(ctx: RuleContext) -> Move | None:
    """Go back to the merged pull request if the request was only a question, and nothing else has been asked since."""
    state, halt = ctx.state, ctx.state.halt
    if not (halt and halt.reason is Reason.ANSWERED and state.merged_pulls and state.head is None):
        return None
    if state.tickets or state.inbox.has_unread:
        return None
    # A halt that an earlier run has announced needs no second comment.
    if any(notice.halt == halt for notice in state.outbox.notices):
        state.notify(Topic.ANSWER, answer="follow_up_answered", message=halt.subject)
    state.outbox.notices = [notice for notice in state.outbox.notices if notice.halt is None]
    last = state.merged_pulls.pop()
    target = state.target.model_copy(update={"branch": last.branch, "pull_floor": last.number - 1})
    state.replace_pull(PullWork(target=target, review=Review(summary=last.summary or None)))
    state.halt, state.status = None, Status.MERGED
    return ctx.idle("end the follow-up")


def _is_new(ctx: RuleContext, request: Comment) -> bool:
    """An edit around a request that was made before the merge does not repeat it."""
    inbox = ctx.state.inbox
    # A request on a pull request that Ralph was not reading has had the reply that it must be repeated.
    has_reply = request.key in inbox.applied or f"no-loop-{request.key}" in ctx.facts.posted
    return not has_reply and inbox.seen.get(request.key, ("", ""))[1] != digest(request.commands)


def _read_comments(ctx: RuleContext, since: Moment | None) -> None:
    """Take notes and commands from the first request on. After a label alone, take the unread comments as notes."""
    state = ctx.state
    written = sorted((comment for comment in ctx.facts.comments if comment.by_writer), key=lambda comment: comment.at)
    unread = [each for each in written if each.key not in state.inbox.seen and not each.commands]
    meant = [comment for comment in written if comment.at >= since] if since else unread
    state.target.chosen_base = chosen_base(written) or state.target.chosen_base
    state.inbox.seen |= {each.key: (each.fingerprint, digest(each.commands)) for each in written}
    state.inbox.notes = [note for note in state.inbox.notes if note.read and all(note.key != c.key for c in meant)]
    for note in state.inbox.notes:
        note.needs_answer, note.missed_stories = False, []
    for each in meant:
        if not is_thanks(text := note_text(each.words)) and "ignore" not in each.verbs:
            note = Note(key=each.key, author=each.author, text=text, url=each.url, position=each.position)
            state.inbox.notes.append(note)
        # Commands for all loops have been carried out already.
        commands = tuple(command for command in each.commands if command.verb not in ("say", *repository.COMMANDS))
        apply_commands(ctx, replace(each, commands=commands, on_pull=False))


def wait_for_facts(ctx: RuleContext) -> Move | None:
    """Decide nothing on facts about the branch that a follow-up has just left."""
    return ctx.idle("read the new branch") if ctx.facts.branch not in ("", ctx.state.target.branch) else None


def _close_merged_pull(ctx: RuleContext, request: str) -> None:
    """Record the merged pull request, and turn to a new one for the request."""
    state, old = ctx.state, ctx.state.target
    number = ctx.facts.pull.number if ctx.facts.pull else old.pull_floor
    length, summary = len(state.ledger), _summary(state)
    state.merged_pulls.append(MergedPull(number=number, branch=old.branch, ledger_length=length, summary=summary))
    branch = default_branch_name(state.issue, len(state.merged_pulls) + 1)
    base = old.base if state.is_pull else old.chosen_base
    target = Target(branch=branch, base=old.base, chosen_base=base, pull_floor=number)
    state.replace_pull(PullWork(target=target, follow_up=request))
    state.resumed_after = length


def _summary(state: State) -> str:
    runs = [run.summary for run in state.current_runs if run.commit and run.summary]
    titles = [story.title for story in state.stories_that_are("passed")]
    return (state.review.summary or "; ".join(runs or titles))[:2000]


def keep_lessons(ctx: RuleContext) -> Move | None:
    """Hand the proposed lessons to the repository, except those whose words have been edited away or deleted."""
    state, facts = ctx.state, ctx.facts
    if not (state.proposed_lessons and ctx.pull_is("merged")):
        return None
    written = {note.key: note.text for note in state.inbox.notes if note.key in facts.comment_keys and not note.quoted}
    # A merged loop reads no more comments, so its notes lack the last edits.
    for comment in facts.comments:
        seen = state.inbox.seen.get(comment.key, ("",))[0]
        if comment.key in written and comment.fingerprint not in (UNVERIFIED, seen):
            written[comment.key] = comment.words
    ctx.repo.lessons += [
        lesson.model_copy(update={"branch": state.target.base, "kept_at": ctx.now})
        for lesson in state.proposed_lessons
        if wording(written.get(lesson.note, ""), lesson.text)
    ]
    state.proposed_lessons = []
    return ctx.update("keep the lessons")
