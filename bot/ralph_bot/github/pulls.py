"""Opens and updates pull requests."""

from dataclasses import dataclass

from ralph_bot.github.client import PULLS, PULLS_AND_CONTENTS, Endpoints, GitHubError, ignoring
from ralph_bot.loop.model.target import Target


@dataclass(frozen=True)
class OpenPull:
    number: int
    url: str
    is_draft: bool


class Pulls(Endpoints):
    def open(self, target: Target, title: str, body: str) -> None:
        request = {"head": target.branch, "base": target.base, "title": title, "body": body, "draft": True}
        try:
            self._client.call("POST", "pulls", request, needs=PULLS)
        except GitHubError as error:
            if "Draft pull requests are not supported" in str(error):
                self._client.call("POST", "pulls", {**request, "draft": False}, needs=PULLS)
            elif "already exists" not in str(error):
                raise

    def open_from(self, branch: str) -> OpenPull | None:
        head = f"{self._client.address.owner_and_name['owner']}:{branch}"
        found = self._client.pages("pulls", needs=PULLS, head=head, state="open")
        return next((OpenPull(pull["number"], pull["html_url"], pull["draft"]) for pull in found), None)

    def close(self, number: int) -> None:
        self._client.call("PATCH", f"pulls/{number}", {"state": "closed"}, needs=PULLS)

    def edit(self, number: int, body: str, title: str | None = None) -> None:
        self._client.call("PATCH", f"pulls/{number}", {"body": body} | ({"title": title} if title else {}), needs=PULLS)

    def mark_ready(self, node: str) -> None:
        query = "mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }"
        self._client.graphql(query, needs=PULLS_AND_CONTENTS, id=node)

    def convert_to_draft(self, node: str) -> None:
        query = "mutation($id: ID!) { convertPullRequestToDraft(input: {pullRequestId: $id}) { clientMutationId } }"
        self._client.graphql(query, needs=PULLS_AND_CONTENTS, id=node)

    def request_review(self, number: int, login: str) -> None:
        # A pull request's own author cannot be asked, nor can a bot or someone who has left.
        with ignoring(422):
            self._client.call("POST", f"pulls/{number}/requested_reviewers", {"reviewers": [login]}, needs=PULLS)
