"""Decides when the app's pages are photographed. The review step does it, with or without its agent."""

import re
from collections.abc import Iterable

from pathspec import GitIgnoreSpec

from ralph_bot.config import Config
from ralph_bot.loop.model.state import State


def touches_pages(config: Config, paths: Iterable[str]) -> bool:
    patterns = (config.preview.paths or ["*"]) if config.preview else []
    # Git would match nothing with `./src`.
    spec = GitIgnoreSpec.from_lines(re.sub(r"^\./", "/", pattern) for pattern in patterns)
    return any(map(spec.match_file, paths))


def needs_pictures(state: State, config: Config) -> bool:
    return bool(config.preview and state.head and state.preview.is_wanted and state.preview.head != state.head)


def pages_to_photograph(state: State, config: Config) -> list[str]:
    return list(dict.fromkeys([*config.preview.pages, *state.preview.pages])) if config.preview and state.head else []
