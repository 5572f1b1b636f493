"""The rules for a story whose agent has asked a question. Only that story and its dependents wait for the reply."""

import re

from ralph_bot.loop import schedule
from ralph_bot.loop.model.notices import Topic
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Halt, Reason
from ralph_bot.loop.model.ticket import Note
from ralph_bot.loop.rules.moves import Move, RuleContext


def take_replies(ctx: RuleContext) -> Move | None:
    state = ctx.state
    questions = state.questions
    notes = [note for note in state.inbox.notes if not note.passive] if questions else []
    answered, has_news = [], False
    for name, question in questions.items():
        unseen = [note for note in notes if note.fingerprint not in question.seen_notes]
        replies = [note.key for note in unseen if name in _addressed(list(questions), note)]
        question.seen_notes += [note.fingerprint for note in unseen]
        has_news = has_news or bool(unseen)
        if replies or ctx.config.questions == "assume":
            answered.append(name)
            state.record(name).question, state.record(name).replies = None, replies
            if not replies:
                assume_an_answer(state, question.text)
    if answered and ctx.halted_for(Reason.QUESTION):
        state.lift_halt()
    return ctx.update("read the replies" if has_news else "assume an answer") if answered or has_news else None


def _addressed(asked: list[str], note: Note) -> list[str]:
    """Return the stories that asked and that the note names. A note that names none is for all of them."""
    return [name for name in asked if re.search(rf"(?i)(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)", note.text)] or asked


def assume_an_answer(state: State, question: str) -> None:
    state.assumptions.append(f"Nobody was asked, so the agent decided: {question}")
    # An agent that only ever asks is stuck.
    state.streaks.no_change += 1


def post_questions(ctx: RuleContext) -> Move | None:
    """Post a new question at once. If nothing else can be built, the halt's comment asks it."""
    state = ctx.state
    name = next((name for name, question in state.questions.items() if not question.is_posted), None)
    if name is None or state.status.is_over or ctx.halted_for(Reason.QUESTION):
        return None
    has_other_work = schedule.has_stories_to_build(state, ctx.config)
    if not (has_other_work or state.halt or state.inbox.has_unread):
        return wait_for_replies(ctx)
    question = state.questions[name]
    question.is_posted = True
    state.notify(Topic.QUESTION, story=name, question=question.text)
    return ctx.update(f"post the question about {name}")


def wait_for_replies(ctx: RuleContext) -> Move | None:
    state = ctx.state
    if not (questions := state.questions):
        return None
    texts = [each.text if len(questions) == 1 else f"{name}: {each.text}" for name, each in questions.items()]
    halt = Halt(reason=Reason.QUESTION, subject="\n\n".join(texts))
    return ctx.stop(halt, is_announced=all(question.is_posted for question in questions.values()))
