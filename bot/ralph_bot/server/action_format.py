"""Keeps the server away from a repository whose action is of a release that stores another format.

An older action cannot read what this server would write. The server's token cannot always read the action's source, so
`ralph init` records the format beside the commit that it pins.
"""

from contextlib import suppress

import yaml

from ralph_bot.drivers.steer.replies import post_failure
from ralph_bot.drivers.steer.session import Session
from ralph_bot.errors import RalphError
from ralph_bot.github.repo_address import WORKFLOW
from ralph_bot.loop.model.state import FORMAT
from ralph_bot.server import logs
from ralph_bot.server.tasks import RepoTask

_PATH = f".github/workflows/{WORKFLOW}"


def may_steer(session: Session, task: RepoTask) -> bool:
    """Return whether the formats are the same. If not, say so once on each labelled issue."""
    text = session.repository.file(_PATH)
    if (found := action_format(text or b"")) == FORMAT:
        return True
    if found > FORMAT:
        why = f"{_PATH} pins a newer release of Ralph than this server. Upgrade the server."
    else:
        cause = "pins an older release of Ralph than this server, or is not valid" if text else "is missing"
        why = f"{_PATH} {cause}. Install the server's release, run `ralph init --server URL`, and push what it writes."
        why += " If it says that the version stays, pass `--source` too."
    error = RalphError(f"{why} Until then the server changes no loop in this repository.")
    for issue in session.repository.labelled_issues() if task.thorough else filter(None, [task.number]):
        post_failure(session, issue, error, key=f"format-{found}-{FORMAT}")
    # An App may be installed on repositories that do not use Ralph.
    if text:
        logs.error("repository refused", **task.about, error=str(error))
    return False


def action_format(workflow: bytes) -> int:
    """Return the steer step's `state-format`, or 0 if it has none, as before format 3."""
    with suppress(yaml.YAMLError, LookupError, TypeError, ValueError):
        for step in yaml.safe_load(workflow)["jobs"]["steer"]["steps"]:
            match step:
                case {"with": {"state-format": found}}:
                    return int(found)
    return 0
