"""A general rule from a review, which later prompts get."""

from datetime import datetime

from pydantic import Field

from ralph_bot.model import Model

WHOLE_REPOSITORY = "."


class Lesson(Model):
    # It gets its number, its base branch and its time when its pull request is merged.
    number: int = 0
    # The writer's own words, and the key and link of the comment that holds them.
    text: str
    author: str
    note: str
    url: str
    # Files and folders, from the repository's root.
    paths: list[str] = Field(default_factory=list)
    branch: str = ""
    kept_at: datetime | None = None


def covers(path: str, file: str) -> bool:
    """Return whether a lesson's path is the file, or a folder that holds it."""
    return path in (WHOLE_REPOSITORY, file) or file.startswith(f"{path}/")
