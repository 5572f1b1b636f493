"""How large a plan may be."""

from ralph_bot.errors import BadInput

MAX_BYTES = 2 * 1024 * 1024
MAX_STORIES = 2000
MAX_NESTING = 50


def check_size(data: bytes, name: str) -> bytes:
    if len(data) > MAX_BYTES:
        raise BadInput(f"{name} is larger than 2 MB, the limit for a plan. Split it into several plans.")
    return data


def check_count(stories: int, name: str) -> None:
    if stories > MAX_STORIES:
        raise BadInput(f"{name} has more than {MAX_STORIES:,} stories, the limit for a plan. Split it into several.")


def check_nesting(depth: int, name: str) -> None:
    if depth > MAX_NESTING:
        raise BadInput(f"{name} is nested more than {MAX_NESTING} levels deep. Flatten it.")
