"""Comments, labels, reactions and pull requests."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from urllib.parse import quote

from ralph_bot.forge.client import TALK, Client, ForgeError, Json
from ralph_bot.forge.view import Post

_ISSUES, _PULLS = "issues: write", "pull-requests: write"
_BOTH = "pull-requests: write` and `contents: write"
_REACTIONS_AT_ONCE = 20


@contextmanager
def _unless(*statuses: int) -> Iterator[None]:
    """For answers that mean that there is nothing left to do."""
    try:
        yield
    except ForgeError as error:
        if error.status not in statuses:
            raise


class Comments:
    def __init__(self, client: Client) -> None:
        self._client = client

    def create(self, number: int, body: str) -> None:
        self._client.call("POST", f"issues/{number}/comments", {"body": body}, needs=TALK)

    def edit(self, post: Post, body: str) -> None:
        with _unless(404):
            self._client.call("PATCH", f"issues/comments/{post.id}", {"body": body}, needs=TALK)

    def delete(self, post: Post) -> None:
        with _unless(404):
            self._client.call("DELETE", f"{'pulls' if post.spot else 'issues'}/comments/{post.id}", needs=TALK)

    def reply(self, thread: str, body: str) -> None:
        self._client.graphql(
            "mutation($id: ID!, $body: String!) { addPullRequestReviewThreadReply("
            "input: {pullRequestReviewThreadId: $id, body: $body}) { clientMutationId } }",
            needs=_PULLS,
            repeatable=False,
            id=thread,
            body=body,
        )

    def resolve(self, thread: str) -> None:
        document = "mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { clientMutationId } }"
        self._client.graphql(document, needs=_BOTH, id=thread)

    def react(self, changes: Sequence[tuple[str, str, bool]]) -> None:
        """Each is a node id, a reaction, and whether it should be there."""
        for start in range(0, len(changes), _REACTIONS_AT_ONCE):
            batch = list(enumerate(changes[start : start + _REACTIONS_AT_ONCE]))
            parameters = ", ".join(f"$id{n}: ID!" for n, _ in batch)
            fields = " ".join(
                f"r{n}: {'add' if wanted else 'remove'}Reaction(input: {{subjectId: $id{n}, content: {content}}})"
                " { clientMutationId }"
                for n, (_, content, wanted) in batch
            )
            variables: dict[str, Json] = {f"id{n}": node for n, (node, _, _) in batch}
            with _unless(404):
                self._client.graphql(f"mutation({parameters}) {{ {fields} }}", needs=TALK, **variables)

    def add_label(self, number: int, label: str) -> None:
        self._client.call("POST", f"issues/{number}/labels", {"labels": [label]}, needs=_ISSUES)

    def remove_label(self, number: int, label: str) -> None:
        with _unless(404):
            self._client.call("DELETE", f"issues/{number}/labels/{quote(label, safe='')}", needs=_ISSUES)


class Pulls:
    def __init__(self, client: Client) -> None:
        self._client = client

    def open(self, branch: str, base: str, title: str, body: str) -> None:
        request = {"head": branch, "base": base, "title": title, "body": body, "draft": True}
        try:
            self._client.call("POST", "pulls", request, needs=_PULLS)
        except ForgeError as error:
            if "Draft pull requests are not supported" in str(error):
                self._client.call("POST", "pulls", {**request, "draft": False}, needs=_PULLS)
            elif "already exists" not in str(error):
                raise

    def set_body(self, number: int, body: str) -> None:
        self._client.call("PATCH", f"pulls/{number}", {"body": body}, needs=_PULLS)

    def mark_ready(self, node: str) -> None:
        document = (
            "mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }"
        )
        self._client.graphql(document, needs=_BOTH, id=node)

    def request_review(self, number: int, login: str) -> None:
        # A pull request's own author cannot be asked, nor can a bot or someone who has left.
        with _unless(422):
            self._client.call("POST", f"pulls/{number}/requested_reviewers", {"reviewers": [login]}, needs=_PULLS)
