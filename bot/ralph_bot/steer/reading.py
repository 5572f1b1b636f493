"""The plan that an issue gives with no model."""

from ralph_bot.errors import BadInput
from ralph_bot.loop.facts import Reading
from ralph_bot.loop.state import State
from ralph_bot.plan.read import read_plan
from ralph_bot.plan.validate import plan_errors
from ralph_bot.steer.observing import Present
from ralph_bot.steer.session import Session


def read_issue(session: Session, present: Present, state: State) -> Reading:
    try:
        plan = read_plan(state.brief.body, "The issue")
    except BadInput as error:
        return Reading(error=str(error))
    if plan is None:
        return Reading()
    if errors := plan_errors(plan):
        return Reading(error="\n".join(errors))
    if not state.brief.by_writer:
        plan.verify_command = plan.proposed = None
        for story in plan.user_stories:
            story.verify = None
    return Reading(plan)
