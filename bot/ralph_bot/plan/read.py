"""The one door through which text becomes a plan."""

from ralph_bot.decoding import unix_lines
from ralph_bot.plan.markdown import read_markdown
from ralph_bot.plan.story import Plan


def read_plan(text: str, name: str) -> Plan | None:
    """The plan that the text lists, or None for prose that needs the planner. Raises BadInput."""
    return read_markdown(unix_lines(text))
