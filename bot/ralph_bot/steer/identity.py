"""The identity under which `steer` pushes and manages the pull request in Actions."""

from collections.abc import Callable, Mapping

from ralph_bot.forge.place import Place


def push_token_source(env: Mapping[str, str], place: Place) -> Callable[[], str] | None:
    """None if there is only GITHUB_TOKEN."""
    token = env.get("RALPH_PUSH_TOKEN")
    return (lambda: token) if token else None
