"""Opens and updates pull requests."""

from ralph_bot.github.client import PULLS, PULLS_AND_CONTENTS, Client, GitHubError, ignoring


class Pulls:
    def __init__(self, client: Client) -> None:
        self._client = client

    def open(self, branch: str, base: str, title: str, body: str) -> None:
        request = {"head": branch, "base": base, "title": title, "body": body, "draft": True}
        try:
            self._client.call("POST", "pulls", request, needs=PULLS)
        except GitHubError as error:
            if "Draft pull requests are not supported" in str(error):
                self._client.call("POST", "pulls", {**request, "draft": False}, needs=PULLS)
            elif "already exists" not in str(error):
                raise

    def set_body(self, number: int, body: str) -> None:
        self._client.call("PATCH", f"pulls/{number}", {"body": body}, needs=PULLS)

    def mark_ready(self, node: str) -> None:
        document = (
            "mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }"
        )
        self._client.graphql(document, needs=PULLS_AND_CONTENTS, id=node)

    def request_review(self, number: int, login: str) -> None:
        # A pull request's own author cannot be asked, nor can a bot or someone who has left.
        with ignoring(422):
            self._client.call("POST", f"pulls/{number}/requested_reviewers", {"reviewers": [login]}, needs=PULLS)
