---
# yamllint disable rule:comments rule:line-length rule:truthy
# Written by `ralph init`. Passes events on Ralph's pull requests on to ralph.yml. They can run a pull request's
# own copy of a workflow, so this one holds no secret and only dispatches.
name: Ralph relay

on:
  pull_request:
    types: [closed, reopened, synchronize]
  pull_request_review:
    types: [submitted, edited, dismissed]
  # A new comment arrives as a review.
  pull_request_review_comment:
    types: [edited, deleted]
#% if ci %#
  workflow_run: # zizmor: ignore[dangerous-triggers] It checks out nothing, and passes on only a number.
    # Your CI workflows, by name. `ralph init` adds new ones.
    << {"workflows": ci} | yaml | indent(4) >>
    types: [completed]
    branches: ["ralph/issue-*"]
#% endif %#

permissions: {}

jobs:
  relay:
    if: >-
      (startsWith(github.event.workflow_run.head_branch, 'ralph/issue-') &&
      github.event.workflow_run.head_repository.full_name == github.repository &&
      !contains(github.event.workflow_run.head_commit.message, 'Ralph-More-Stories: yes')) ||
      (startsWith(github.event.pull_request.head.ref, 'ralph/issue-') &&
      github.event.pull_request.head.repo.full_name == github.repository &&
      (github.event.action != 'synchronize' || github.event.sender.type != 'Bot'))
    runs-on: ubuntu-slim
    timeout-minutes: 5
    permissions:
      actions: write
    cache-mode: none
    steps:
      - id: dispatch
        shell: bash
        env:
          TOKEN: ${{ github.token }}
          BRANCH: ${{ github.event.workflow_run.head_branch || github.event.pull_request.head.ref }}
          REF_JSON: ${{ toJSON(github.event.repository.default_branch) }}
        run: |
          [[ "$BRANCH" =~ ^ralph/issue-([1-9][0-9]*)$ ]] || exit 0
          curl --silent --show-error --fail --retry 3 --max-time 30 \
            --header "Authorization: Bearer $TOKEN" --header "Content-Type: application/json" \
            --data "{\"ref\": $REF_JSON, \"inputs\": {\"issue\": \"${BASH_REMATCH[1]}\"}}" \
            "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/actions/workflows/ralph.yml/dispatches"
