"""Helpers for the commands that run in an Actions job."""

import os

from ralph_bot.errors import BadInput


def job_token() -> str:
    if token := os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN"):
        return token
    raise BadInput("There is no token. Set GITHUB_TOKEN; the workflow that `ralph init` writes passes it in.")
