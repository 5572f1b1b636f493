"""What each `/ralph` command does to the state."""

from collections.abc import Callable

from ralph_bot.loop import limits
from ralph_bot.loop.model.facts import Command, Remark
from ralph_bot.loop.model.state import Notice, Review, StoryRecord, Streaks, Topic
from ralph_bot.loop.model.status import Halt, Reason, Status
from ralph_bot.loop.model.ticket import Note
from ralph_bot.loop.note_filter import is_pleasantry, note_text
from ralph_bot.loop.rules.moves import Turn
from ralph_bot.model import digest
from ralph_bot.plan.story import Story

# The name of a reply in the answers template, and its values. None: the status comment says enough.
Answer = dict[str, str] | None
# In one comment. Each can cause a reply, and GitHub limits how fast those may be posted.
MAX_COMMANDS = 50


def obey(turn: Turn, remark: Remark) -> None:
    state = turn.state
    verbs = {command.verb for command in remark.commands}
    if any(command.verb == "ignore" and command.argument for command in remark.commands):
        _answer(turn, remark, {"answer": "ignored"})
    if not verbs or "ignore" in verbs:
        return
    halt, said = state.halt, len(state.said)
    for command in list(dict.fromkeys(remark.commands))[:MAX_COMMANDS]:
        if answer := _COMMANDS[command.verb](turn, remark, command.argument):
            _answer(turn, remark, {"verb": command.verb, "argument": command.argument, **answer})
    waits_for_a_person = halt is not None and state.halt is halt and halt.until is None
    if waits_for_a_person and len(state.said) == said and any(map(_asks_for_work, remark.commands)):
        _answer(turn, remark, {"answer": "still_halted"}, halt)
    if verbs != {"say"} and remark.key not in state.obeyed:
        state.obeyed.append(remark.key)


def is_about_the_plan(turn: Turn) -> bool:
    """Whether what is written now revises a plan that awaits approval, or is being written for it."""
    return turn.needs_approval and bool(turn.state.plan_notice or turn.state.ticket)


def _answer(turn: Turn, remark: Remark, values: dict[str, str], while_in: Halt | None = None) -> None:
    key = turn.state.next_key(Topic.ANSWER)
    turn.state.say(Notice(key=key, topic=Topic.ANSWER, values=values, on_pull=remark.on_pull, halt=while_in))


def _asks_for_work(command: Command) -> bool:
    return command.verb in ("replan", "retry", "split") or (
        command.verb == "say" and not is_pleasantry(command.argument)
    )


def resume(turn: Turn, more_iterations: int | None = None) -> dict[str, str]:
    """Go on, with a fresh allowance of whatever has run out. Gives what was granted."""
    state, facts, config = turn.state, turn.facts, turn.config
    granted = {"iterations": "", "cost": "", "tokens": ""}
    if more_iterations is None and limits.out_of_iterations(state, config):
        more_iterations = limits.configured_iterations(config, len(state.stories_that_are("open")))
    if more_iterations:
        state.grants.iterations += more_iterations + max(0, state.iterations - limits.iteration_cap(state, config))
        granted["iterations"] = str(more_iterations)
    if state.cost_usd >= limits.cost_cap(state, config):
        state.grants.cost_usd = state.cost_usd
        granted["cost"] = f"${config.max_cost_usd:.2f}"
    if state.tokens >= limits.token_cap(state, config):
        state.grants.tokens = state.tokens
        granted["tokens"] = f"{config.max_tokens:,}"
    if state.halt is None:
        return granted

    if turn.halted_for(Reason.FOREIGN_BRANCH):
        state.head = facts.branch_head
    if state.head and facts.branch_head is None:
        _start_over(turn)
    if facts.pull and facts.pull.state == "closed":
        # The new pull request is handed over afresh.
        state.pull_floor, state.ready_after = facts.pull.number, None
    retried = ("blocked", "claimed") if turn.halted_for(Reason.UNCONFIRMED) else ("blocked",)
    for story in state.stories_that_are(*retried):
        _try_again(turn, story)
    state.streaks, state.watch = Streaks(), None
    state.go_on()
    return granted


def _start_over(turn: Turn) -> None:
    """The branch is gone, and with it everything that Ralph had built."""
    state = turn.state
    for story in state.stories_that_are("passed", "claimed"):
        if state.stories.pop(story.id, None):
            story.passes = False
    state.head, state.ticket, state.review, state.weakenings = None, None, Review(), []


def _try_again(turn: Turn, story: Story) -> None:
    old = turn.state.record(story.id)
    story.passes = False
    turn.state.stories[story.id] = StoryRecord(was_split=old.was_split, tried=old.tried)
    turn.state.review.due = True


def _wake(turn: Turn) -> None:
    """A request for work ends a wait for help, but not a pause, a stop or a spent budget."""
    spent = turn.halted_for(Reason.MAX_ITERATIONS, Reason.MAX_COST, Reason.MAX_TOKENS)
    if (turn.state.status is Status.NEEDS_HELP and not spent) or turn.halted_for(Reason.NOTHING_TO_DO):
        turn.state.streaks = Streaks()
        turn.state.go_on()


def _resume(turn: Turn, remark: Remark, argument: str) -> Answer:
    labelling = turn.facts.labelling
    if not turn.facts.issue_open or labelling is None or labelling.event != turn.state.label_event:
        return {"answer": "cannot_resume"}
    was_halted = turn.state.halt is not None
    granted = resume(turn, int(argument) if argument else None)
    if any(granted.values()):
        return {"answer": "granted", **granted}
    return None if was_halted else {"answer": "not_halted"}


def _halt_for(reason: Reason) -> Callable[[Turn, Remark, str], Answer]:
    def halt(turn: Turn, remark: Remark, argument: str) -> Answer:
        # A pause lets the run under way publish, which an earlier stop has forbidden.
        if not turn.halted_for(Reason.STOPPED):
            turn.state.stop(Halt(reason=reason, subject=remark.author))
        return None

    return halt


def _approve(turn: Turn, remark: Remark, argument: str) -> Answer:
    state = turn.state
    if not turn.needs_approval:
        return {"answer": "nothing_to_approve"}
    shown = turn.facts.posted.get(state.plan_notice)
    revised = state.wants_plan or any(note.revises_plan and note.is_news for note in state.notes)
    edited = state.plan_read_from != digest(state.brief.body)
    if shown is None or remark.at < shown or revised or edited:
        return {"answer": "plan_changed"}
    state.plan_approved = True
    return None


def _replan(turn: Turn, remark: Remark, argument: str) -> Answer:
    turn.state.wants_plan = True
    _wake(turn)
    return None


def _on_story(act: Callable[[Turn, Story], Answer]) -> Callable[[Turn, Remark, str], Answer]:
    def command(turn: Turn, remark: Remark, argument: str) -> Answer:
        stories = turn.state.plan.user_stories if turn.state.plan else []
        story = next((story for story in stories if story.id.lower() == argument.lower()), None)
        if story is None:
            return {"answer": "unknown_story", "ids": ", ".join(story.id for story in stories[:30])}
        if (refusal := act(turn, story)) is None:
            _wake(turn)
        return refusal

    return command


def _retry(turn: Turn, remark: Remark, argument: str) -> Answer:
    if argument:
        return _on_story(_try_again)(turn, remark, argument)
    return _resume(turn, remark, "")


def _skip(turn: Turn, story: Story) -> Answer:
    if story.passes:
        return {"answer": "already_passed"}
    turn.state.record(story.id).standing = "skipped"
    return None


def _split(turn: Turn, story: Story) -> Answer:
    if story.passes:
        return {"answer": "already_passed"}
    turn.state.stories[story.id] = StoryRecord(wants_split=True, tried=turn.state.record(story.id).tried)
    return None


def _include(turn: Turn, remark: Remark, argument: str) -> Answer:
    target = remark.includes.get(argument)
    if target is None:
        return {"answer": "unknown_comment"}
    # Times are whole seconds, so an edit in the command's own second may be the later one.
    if target.at[0] >= remark.at[0]:
        return {"answer": "edited_since"}
    state = turn.state
    state.notes = [note for note in state.notes if note.key != target.key]
    note = Note(key=target.key, author=target.author, text=note_text(target.text), url=target.url, quoted=True)
    note.revises_plan = is_about_the_plan(turn)
    state.notes.append(note)
    _wake(turn)
    return None


def _say(turn: Turn, remark: Remark, argument: str) -> Answer:
    if not is_pleasantry(argument):
        _wake(turn)
    return None


_COMMANDS: dict[str, Callable[[Turn, Remark, str], Answer]] = {
    "status": lambda *_: {"answer": "status"},
    "help": lambda *_: {"answer": "help"},
    "suggest": lambda *_: {"answer": "suggest"},
    "pause": _halt_for(Reason.PAUSED),
    "stop": _halt_for(Reason.STOPPED),
    "resume": _resume,
    "approve": _approve,
    "replan": _replan,
    "retry": _retry,
    "skip": _on_story(_skip),
    "split": _on_story(_split),
    "include": _include,
    "say": _say,
}
