"""Lists recent comments, and writes comments, labels and reactions."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from urllib.parse import quote

from ralph_bot.github.client import COMMENTS, PULLS, PULLS_AND_CONTENTS, Endpoints, Json, batched, ignoring
from ralph_bot.github.models import Post

_ISSUES = "issues: write"
_REACTIONS_AT_ONCE = 20
_MAX_RECENT = 500


@dataclass(frozen=True)
class RecentComment:
    number: int
    body: str
    at: datetime


def _recent(comment: Json) -> RecentComment:
    number = int(comment["issue_url"].rpartition("/")[2])
    return RecentComment(number, comment["body"] or "", datetime.fromisoformat(comment["updated_at"]))


class Comments(Endpoints):
    def since(self, moment: datetime) -> list[RecentComment]:
        """Return the newest comments that were written or edited since then, on any issue or pull request."""
        query = {"since": f"{moment:%Y-%m-%dT%H:%M:%SZ}", "sort": "updated", "direction": "desc"}
        found = islice(self._client.pages("issues/comments", None, needs="issues: read", **query), _MAX_RECENT)
        return [_recent(comment) for comment in found]

    def create(self, number: int, body: str) -> None:
        self._client.call("POST", f"issues/{number}/comments", {"body": body}, needs=COMMENTS)

    def edit(self, post: Post, body: str) -> None:
        with ignoring(404):
            self._client.call("PATCH", f"issues/comments/{post.id}", {"body": body}, needs=COMMENTS)

    def delete(self, post: Post) -> None:
        if post.kind == "review":
            # A submitted review cannot be deleted, so its text is replaced.
            field = 'updatePullRequestReview(input: {pullRequestReviewId: $id, body: "See the review above."})'
            self._client.graphql(f"mutation($id: ID!) {{ {field} {{ clientMutationId }} }}", needs=PULLS, id=post.node)
            return
        with ignoring(404):
            self._client.call("DELETE", f"{'pulls' if post.position else 'issues'}/comments/{post.id}", needs=COMMENTS)

    def reply(self, thread: str, body: str) -> None:
        field = "addPullRequestReviewThreadReply(input: {pullRequestReviewThreadId: $id, body: $body})"
        document = f"mutation($id: ID!, $body: String!) {{ {field} {{ clientMutationId }} }}"
        self._client.graphql(document, needs=PULLS, repeatable=False, id=thread, body=body)

    def review(self, number: int, body: str, comments: Sequence[tuple[str, int, str]], commit: str = "") -> None:
        """Post a review that neither approves nor requests changes. Each comment has a path, a line and a text."""
        on_lines = [{"path": path, "line": line, "side": "RIGHT", "body": text} for path, line, text in comments]
        request = {"event": "COMMENT", "body": body, "comments": on_lines} | ({"commit_id": commit} if commit else {})
        self._client.call("POST", f"pulls/{number}/reviews", request, needs=PULLS)

    def resolve(self, thread: str) -> None:
        document = "mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { clientMutationId } }"
        self._client.graphql(document, needs=PULLS_AND_CONTENTS, id=thread)

    def react(self, changes: Sequence[tuple[str, str, bool]]) -> None:
        """Add or remove reactions. Each change is a node id, a reaction, and whether it should be there."""
        for batch in batched(changes, _REACTIONS_AT_ONCE):
            variables: dict[str, Json] = {f"id{n}": node for n, (node, _, _) in enumerate(batch)}
            parameters = ", ".join(f"${name}: ID!" for name in variables)
            fields = " ".join(
                f"r{n}: {'add' if wanted else 'remove'}Reaction(input: {{subjectId: $id{n}, content: {content}}})"
                " { clientMutationId }"
                for n, (_, content, wanted) in enumerate(batch)
            )
            with ignoring(404):
                self._client.graphql(f"mutation({parameters}) {{ {fields} }}", needs=COMMENTS, **variables)

    def add_label(self, number: int, label: str) -> None:
        self._client.call("POST", f"issues/{number}/labels", {"labels": [label]}, needs=_ISSUES)

    def remove_label(self, number: int, label: str) -> None:
        with ignoring(404):
            self._client.call("DELETE", f"issues/{number}/labels/{quote(label, safe='')}", needs=_ISSUES)
