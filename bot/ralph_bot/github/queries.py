"""The GraphQL documents with which Ralph reads issues, pull requests and commits."""

import re
from collections.abc import Sequence

from ralph_bot.github.client import Json

_RENAMES = """timelineItems(last: 10, itemTypes: [RENAMED_TITLE_EVENT]) {
    pageInfo { hasPreviousPage } nodes { ...Renamed } }"""
_FRAGMENTS = {
    "Who": "on Actor { __typename login }",
    "More": "on PageInfo { hasNextPage endCursor }",
    "Text": "on Comment { id body createdAt lastEditedAt author { ...Who } editor { ...Who } }",
    "Reacted": "on Reactable { reactionGroups { content viewerHasReacted } }",
    "File": "on Blob { oid text isTruncated }",
    "Defaults": """on Repository {
        defaultBranchRef {
          name target { oid ... on Commit { history(first: 20) { nodes { messageHeadline } } } } }
        pullRequestTemplates { body }
        toml: object(expression: "HEAD:.ralph/config.toml") { ...File }
        json: object(expression: "HEAD:ralph.json") { ...File } }""",
    "Comments": "on IssueCommentConnection { pageInfo { ...More } nodes { ...Text ...Reacted fullDatabaseId url } }",
    "Reviews": """on PullRequestReviewConnection {
        pageInfo { ...More } nodes { ...Text ...Reacted fullDatabaseId url state submittedAt } }""",
    "Replies": """on PullRequestReviewCommentConnection {
        pageInfo { ...More } nodes { ...Text ...Reacted fullDatabaseId url state diffHunk publishedAt } }""",
    "Threads": """on PullRequestReviewThreadConnection {
        pageInfo { ...More } nodes {
        id isResolved path line originalLine startLine originalStartLine comments(first: 20) { ...Replies } } }""",
    "Pulls": "on PullRequestConnection { pageInfo { ...More } nodes { ...Pull } }",
    "Pull": """on PullRequest {
        id number state isDraft isCrossRepository headRefOid mergeable mergeStateStatus reviewDecision
        isInMergeQueue title body author { ...Who } additions deletions changedFiles
        labels(first: 100) { nodes { name } }
        comments(first: 100) { ...Comments }
        reviews(first: 100) { ...Reviews }
        timelineItems(last: 1, itemTypes: [REOPENED_EVENT]) { nodes { ... on ReopenedEvent { actor { ...Who } } } }
        reviewThreads(first: 50) { ...Threads } }""",
    "Events": """on IssueTimelineItemsConnection { pageInfo { hasPreviousPage startCursor } nodes { __typename
        ... on LabeledEvent { id createdAt actor { ...Who } label { name } }
        ... on UnlabeledEvent { id createdAt actor { ...Who } label { name } }
        ... on ReopenedEvent { createdAt actor { ...Who } }
        ... on RenamedTitleEvent { createdAt actor { ...Who } previousTitle currentTitle } } }""",
    "Unfinished": """on Commit {
        statusCheckRollup { contexts(first: 100) { nodes {
          __typename ... on CheckRun { name status } ... on StatusContext { context state } } } }
        checkSuites(first: 100) { nodes { status conclusion workflowRun { workflow { name } } } } }""",
    "Renamed": "on RenamedTitleEvent { createdAt previousTitle }",
    "Description": f"""on IssueOrPullRequest {{ __typename
        ... on Issue {{ ...Text url number title state stateReason {_RENAMES} }}
        ... on PullRequest {{ ...Text url number title pullState: state {_RENAMES} }} }}""",
    "LinkedIssue": """on IssueOrPullRequest { ...Description
        ... on Issue { comments(first: 30) { ...Comments } }
        ... on PullRequest { comments(first: 30) { ...Comments } } }""",
    "LinkedComment": """on IssueOrPullRequest { ...Description
        ... on Issue { comments(first: 100) { ...Comments } }
        ... on PullRequest { comments(first: 100) { ...Comments }
          reviews(first: 50) { ...Reviews } reviewThreads(first: 50) { ...Threads } } }""",
    "Edit": "on UserContentEdit { editedAt deletedAt diff editor { ...Who } }",
    "Edits": "on UserContentEditConnection { pageInfo { ...More } nodes { ...Edit } }",
    "Outcome": """on PullRequest { number state isCrossRepository createdAt closedAt
        commits(last: 100) { totalCount nodes { commit { author { name } } } } }""",
}
_FRAGMENTS["PullEvents"] = _FRAGMENTS["Events"].replace("on Issue", "on PullRequest", 1)
_NEWEST = "orderBy: {field: CREATED_AT, direction: DESC}"
_PULLS = f"pullRequests(headRefName: $branch, first: 2, after: $after, {_NEWEST})"
_EVENTS = """timelineItems(last: 100, before: $before,
    itemTypes: [LABELED_EVENT, UNLABELED_EVENT, RENAMED_TITLE_EVENT, REOPENED_EVENT])"""
# Enterprise Server may not have these.
NEWER_FIELDS = (
    "issueType { name } parent { url } subIssuesSummary { total } "
    "blockedBy(first: 50) { nodes { number state repository { nameWithOwner } } }"
)


def _document(operation: str) -> str:
    """Add to an operation exactly the fragments that it uses, because GitHub refuses an unused one."""
    used: set[str] = set()
    while new := set(re.findall(r"\.\.\.(\w+)", operation)) - used:
        used |= new
        operation += "".join(f" fragment {name} {_FRAGMENTS[name]}" for name in sorted(new))
    return " ".join(operation.split())


def _reading(fields: str) -> str:
    return _document(f"""
query ReadIssue($owner: String!, $name: String!, $number: Int!, $branch: String!, $after: String, $before: String) {{
  viewer {{ login }}
  repository(owner: $owner, name: $name) {{
    ...Defaults
    {_PULLS} {{ ...Pulls }}
    issueOrPullRequest(number: $number) {{ __typename {fields} }}
  }}
}}""")


READ_PULL = _reading(f"""
      ... on PullRequest {{
        ...Pull ...Text ...Reacted closed headRefName baseRefName headRepository {{ pushedAt }}
        events: {_EVENTS} {{ ...PullEvents }}
      }}""")

READ_ISSUE = _reading(f"""
      ... on PullRequest {{ headRefName isCrossRepository }}
      ... on Issue {{
        ...Text ...Reacted title closed {NEWER_FIELDS}
        labels(first: 100) {{ nodes {{ name }} }}
        {_EVENTS} {{ ...Events }}
        comments(first: 100) {{ ...Comments }}
      }}""")

READ_DEFAULTS = _document("""
query ReadDefaults($owner: String!, $name: String!) {
  viewer { login } repository(owner: $owner, name: $name) { ...Defaults } }""")

EDITORS = _document("""
query Editors($owner: String!, $name: String!, $path: String!) { repository(owner: $owner, name: $name) {
  defaultBranchRef { target { ... on Commit {
    history(first: 20, path: $path) { nodes { author { user { login } } } } } } } } }""")

MORE_PULLS = _document(f"""
query MorePulls($owner: String!, $name: String!, $branch: String!, $after: String) {{
  repository(owner: $owner, name: $name) {{ {_PULLS} {{ ...Pulls }} }}
}}""")

EARLIER_EVENTS = _document(f"""
query EarlierEvents($id: ID!, $before: String) {{
  node(id: $id) {{
    ... on Issue {{ {_EVENTS} {{ ...Events }} }}
    ... on PullRequest {{ events: {_EVENTS} {{ ...PullEvents }} }}
  }}
}}""")

ADDED_SUB_ISSUES = _document("""
query AddedSubIssues($id: ID!) {
  node(id: $id) { ... on Issue { timelineItems(last: 100, itemTypes: [SUB_ISSUE_ADDED_EVENT]) {
    pageInfo { hasPreviousPage } nodes { ... on SubIssueAddedEvent {
      createdAt actor { ...Who } subIssue { number repository { nameWithOwner } } } } } } }
}""")

HISTORIES = _document("""
query Histories($ids: [ID!]!) {
  nodes(ids: $ids) { ... on Comment { id userContentEdits(first: 20) { nodes { ...Edit } } } } }""")

RENDERED = _document("query Rendered($ids: [ID!]!) { nodes(ids: $ids) { ... on Comment { bodyHTML } } }")


def more(owner_type: str, connection: str, fragment: str) -> str:
    return _document(f"""
    query More($id: ID!, $after: String) {{
      node(id: $id) {{ ... on {owner_type} {{ page: {connection}(first: 100, after: $after) {{ ...{fragment} }} }} }}
    }}""")


# The type of `$key`, and a field of the repository that is asked for with many keys in one request.
BatchQuery = tuple[str, str]
Asked = tuple[BatchQuery, int | str]
_NUMBERED, _FROM_BRANCH = "issueOrPullRequest(number: $key)", f"pullRequests(headRefName: $key, {_NEWEST}"
COMMIT_CHECKS = "GitObjectID", "object(oid: $key) { ...Unfinished }"
LINKED_ISSUE = "Int", _NUMBERED + " { ...LinkedIssue }"
LINKED_COMMENT = "Int", _NUMBERED + " { ...LinkedComment }"
LINKED_OBJECT = "String", "object(expression: $key) { __typename ... on Commit { message } ... on Blob { text } }"
PULL_OUTCOME = "Int", _NUMBERED + " { ...Outcome }"
BRANCH_OUTCOMES = "String", _FROM_BRANCH + ", first: 10) { nodes { ...Outcome } }"
MERGEABLE = "String", _FROM_BRANCH + ", first: 5) { nodes { number state isCrossRepository mergeable } }"


def batch(name: str, asked: Sequence[Asked]) -> tuple[str, dict[str, Json]]:
    """Return a query for each field, and each key by its variable. That is also the alias of its answer."""
    parameters = " ".join(f"$k{n}: {kind}!" for n, ((kind, _), _) in enumerate(asked))
    fields = " ".join(f"k{n}: {field.replace('$key', f'$k{n}')}" for n, ((_, field), _) in enumerate(asked))
    repository = f"repository(owner: $owner, name: $name) {{ {fields} }}"
    document = _document(f"query {name}($owner: String!, $name: String!, {parameters}) {{ {repository} }}")
    return document, {f"k{n}": key for n, (_, key) in enumerate(asked)}
