"""Reads and writes the text of the issue that shows the report."""

from ralph_bot.github.client import Client


def read_body(client: Client, number: int) -> str | None:
    """Return None if there is no such issue, or if it is a pull request."""
    issue = client.find(f"issues/{number}", needs="issues: read")
    return None if issue is None or "pull_request" in issue else str(issue["body"] or "")


def write_body(client: Client, number: int, body: str) -> None:
    client.call("PATCH", f"issues/{number}", {"body": body}, needs="issues: write")
