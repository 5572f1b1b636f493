"""Reads JSON Lines, in which each line is one task."""

from ralph_bot.decoding import parse_json
from ralph_bot.errors import BadInput
from ralph_bot.plan.limits import check_count


def has_an_object_a_line(lines: list[str]) -> bool:
    """Return whether the lines are tasks in JSON Lines. The lines of a log have no title."""
    written = [line.strip() for line in lines if line.strip()]
    if not all(line.startswith("{") and line.endswith("}") for line in written):
        return False
    # A single line may be a whole plan in JSON.
    return len(written) > 1 and '"title"' in written[0] and '"id"' in written[0]


def parse_json_lines(text: str, name: str) -> list[object]:
    lines = [(number, line) for number, line in enumerate(text.split("\n")) if line.strip()]
    check_count(len(lines), name)
    values = []
    for number, line in lines:
        try:
            values.append(parse_json(line, name))
        except BadInput:
            # Fail again below blank lines, so that the error names the line that the author sees.
            parse_json("\n" * number + line, name)
            raise
    return values
