"""Sends requests to GitHub, and retries them as its documentation advises."""

import json
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import requests
from github import Auth, Github

from ralph_bot.errors import RalphError
from ralph_bot.github.repo_address import RepoAddress

Json = Any
T = TypeVar("T")
_Query = Mapping[str, object]
# A job does not wait for longer than this. The next event or sweep tries again.
MAX_WAIT = 120
# A pull request's conversation has the routes of an issue's, but the permission of pull requests.
COMMENTS = "issues: write` and `pull-requests: write"
PULLS, PULLS_AND_CONTENTS = "pull-requests: write", "pull-requests: write` and `contents: write"
_JSON = "application/vnd.github+json"
_BACK_OFF = (0.5, 2, 5)
# The limit on creating things answers 422, or 200 in GraphQL, and does not call itself a rate limit.
_LIMITED = re.compile(r"(?i)rate limit|submitted too quickly")
# GraphQL's own faults come with status 200.
_TEMPORARY = re.compile(r"(?i)something went wrong|timeout|timed out|request in time|resource limits")
# What these fields name may be hidden from the token. It then comes back as null, with an error beside the data.
_MAY_BE_HIDDEN = {"blockedBy", "parent", "issueType", "subIssue"}
_ERROR_KEYS = {"message", "documentation_url", "status"}
_NEXT = re.compile(r'<([^>]+)>;\s*rel="next"')


class GitHubError(RalphError):
    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_refusal(self) -> bool:
        """Return whether GitHub refused the request, as opposed to limiting it or not answering."""
        return not isinstance(self, (Uncertain, RateLimited))


class Uncertain(GitHubError):
    """The request may or may not have taken effect. Read the result before trying again."""


class RateLimited(GitHubError):
    pass


class NotPermitted(GitHubError):
    """A permission or a setting is missing. The message names it."""


@contextmanager
def ignoring(*statuses: int) -> Iterator[None]:
    """Ignore the errors with these statuses, which mean that there is nothing left to do."""
    try:
        yield
    except GitHubError as error:
        if error.status not in statuses or isinstance(error, RateLimited):
            raise


@contextmanager
def unless_rate_limited() -> Iterator[None]:
    """Give up on a read that Ralph can do without. A rate limit would fail the next request too, so it is raised."""
    try:
        yield
    except GitHubError as error:
        if isinstance(error, RateLimited):
            raise


def batched(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


class Client:
    """Must not be shared between threads, because PyGithub keeps each request's state on the connection."""

    def __init__(self, address: RepoAddress, token: str, sleep: Callable[[float], None] = time.sleep) -> None:
        self.address = address
        self._sleep = sleep
        # PyGithub's own retry repeats POSTs, and its pauses would add seconds to every run.
        self._requester = Github(
            # This sends the scheme `Bearer`, which every token may have and an App's JWT must have.
            auth=Auth.AppAuthToken(token) if token else None,
            base_url=address.api_url,
            retry=None,
            timeout=30,
            seconds_between_requests=None,
            seconds_between_writes=None,
            user_agent="ralph-bot",
        ).requester
        self.writes = 0
        # GitHub's time at its last response. Every time that Ralph compares with it also comes from GitHub.
        self.now = datetime.now(UTC).replace(microsecond=0)

    def call(self, verb: str, path: str, body: Json = None, *, needs: str = "", **query: object) -> Json:
        """Send a request. A relative path is under the repository. `needs` is the permission to name if refused."""
        self.writes += verb != "GET"
        return self._exchange(verb, path, body, needs, query, repeatable=verb != "POST")[1]

    def find(self, path: str, *, needs: str = "", accept: str = _JSON, **query: object) -> Json:
        """Send a GET request, and return None if the resource does not exist."""
        # 409 is what a repository with no commits answers.
        with ignoring(404, 409, 410):
            return self._exchange("GET", path, None, needs, query, repeatable=True, accept=accept)[1]
        return None

    def pages(self, path: str, key: str | None = None, *, needs: str = "", **query: object) -> Iterator[Json]:
        query.setdefault("per_page", 100)
        while True:
            headers, page = self._exchange("GET", path, None, needs, query, repeatable=True)
            yield from page[key] if key else page
            if not (following := _NEXT.search(headers.get("link", ""))):
                return
            path, query = following[1], {}

    def graphql(self, document: str, *, needs: str = "", repeatable: bool = True, **variables: object) -> Json:
        self.writes += document.startswith("mutation")
        body = {"query": document, "variables": variables}
        answer = self._exchange("POST", self.address.graphql_url, body, needs, {}, repeatable)[1]
        for error in answer.get("errors") or ():
            if not (_MAY_BE_HIDDEN.intersection(error.get("path", ())) and answer.get("data")):
                raise _graphql_error(error, needs)
        return answer["data"]

    def graphql_in_part(self, document: str, **variables: object) -> tuple[Json, set[str]]:
        """Return the data, in which a field that failed is null, and the types of those fields' errors."""
        body = {"query": document, "variables": variables}
        answer = self._exchange("POST", self.address.graphql_url, body, "", {}, repeatable=True)[1]
        errors = answer.get("errors") or []
        if not answer.get("data"):
            raise _graphql_error(errors[0], "")
        return answer["data"], {error.get("type", "") for error in errors}

    @contextmanager
    def download(self, path: str, needs: str) -> Iterator[requests.Response]:
        """Download a file. GitHub redirects to storage on another host, which must not get the token."""
        location = self._exchange("GET", path, None, needs, {}, repeatable=True)[0]["location"]
        try:
            with requests.get(location, stream=True, timeout=60) as response:
                if response.status_code in (404, 410):
                    raise GitHubError(f"GitHub no longer has {path}.", response.status_code)
                response.raise_for_status()
                yield response
        except requests.RequestException as error:
            raise Uncertain(f"The download of {path} failed: {type(error).__name__}.") from error

    def _exchange(
        self, verb: str, path: str, body: Json, needs: str, query: _Query, repeatable: bool, accept: str = _JSON
    ) -> tuple[dict[str, str], Json]:
        url = path if path.startswith(("/", "http")) else f"/repos/{self.address.repo}/{path}".rstrip("/")
        back_off, waited, limited = iter(_BACK_OFF if repeatable else ()), 0.0, 0
        while True:
            status, headers, answer = self._send(verb, url, body, query, accept)
            message = _message(answer)
            if (wait := self._rate_limit_wait(status, headers, message, limited)) is not None:
                # A request that was limited was not carried out, so even a POST may be sent again.
                waited, limited = waited + wait, limited + 1
                if waited > MAX_WAIT or limited > 5:
                    raise RateLimited(f"GitHub's rate limit holds for {wait:.0f} more seconds. {message}", status)
                self._sleep(wait)
            elif status == 0 or status >= 500:
                if (pause := next(back_off, None)) is None:
                    raise Uncertain(f"GitHub did not answer {verb} {path} ({status or 'no reply'}). {message}", status)
                self._sleep(pause)
            elif status == 403:
                raise _not_permitted(message, needs)
            elif status == 401:
                raise GitHubError(f"GitHub does not accept the token ({message}). Give Ralph a valid one.", status)
            elif status in (301, 307):
                raise GitHubError(f"{self.address.repo} has moved. Update the git remote, or use its new name.", status)
            elif status >= 400:
                raise GitHubError(f"GitHub answered {status} to {verb} {path}: {message}", status)
            else:
                return headers, answer

    def _send(self, verb: str, url: str, body: Json, query: _Query, accept: str) -> tuple[int, dict[str, str], Json]:
        sent = {"Accept": accept, "X-GitHub-Api-Version": "2022-11-28"}
        try:
            status, headers, text = self._requester.requestJson(verb, url, dict(query), sent, body)
        except requests.RequestException as error:
            return 0, {}, {"message": type(error).__name__}
        if "date" in headers:
            self.now = parsedate_to_datetime(headers["date"]).astimezone(UTC)
        try:
            return status, headers, json.loads(text) if text else None
        except ValueError:
            # A success that is not JSON was cut off on its way.
            return status if status >= 300 else 0, headers, None

    def _rate_limit_wait(self, status: int, headers: Mapping[str, str], message: str, before: int) -> float | None:
        # GraphQL reports its limits with status 200.
        says_so = status in (200, 403, 422) and _LIMITED.search(message)
        if not (status == 429 or says_so or (status == 403 and "retry-after" in headers)):
            return None
        if headers.get("retry-after", "").isdigit():
            return int(headers["retry-after"])
        if headers.get("x-ratelimit-remaining") == "0" and "x-ratelimit-reset" in headers:
            return max(1, int(headers["x-ratelimit-reset"]) - self.now.timestamp())
        return 60.0 * (1 << before)


class Endpoints:
    """The base class for a group of requests."""

    def __init__(self, client: Client) -> None:
        self._client = client


def _message(answer: Json) -> str:
    if not isinstance(answer, dict) or not ("errors" in answer or answer.keys() <= _ERROR_KEYS):
        return ""
    errors = [_detail(error) if isinstance(error, dict) else error for error in answer.get("errors") or ()]
    return " ".join(str(part) for part in (answer.get("message"), *errors) if part)


def _detail(error: Json) -> str:
    """Describe a validation error. Only the kind `custom` has a message."""
    return str(error.get("message") or ": ".join(filter(None, (error.get("field"), error.get("code")))))


def _graphql_error(error: Json, needs: str) -> GitHubError:
    if error.get("type") == "FORBIDDEN":
        return _not_permitted(error["message"], needs)
    if error.get("type") == "NOT_FOUND":
        return GitHubError(error["message"], 404)
    is_temporary = error.get("type") == "SERVICE_UNAVAILABLE" or _TEMPORARY.search(error["message"])
    return (Uncertain if is_temporary else GitHubError)(f"GitHub refused a query: {error['message']}", 422)


def _not_permitted(message: str, needs: str) -> NotPermitted:
    if "not permitted to create or approve pull requests" in message:
        return NotPermitted(
            "GitHub Actions may not create pull requests here. In Settings → Actions → General, turn on "
            '"Allow GitHub Actions to create and approve pull requests", or give Ralph an App identity.',
            403,
        )
    fix = f" Grant `{needs}` to the job in .github/workflows/ralph.yml, or to the App or token." if needs else ""
    return NotPermitted(f"GitHub refused a request: {message.rstrip('.')}.{fix}", 403)
