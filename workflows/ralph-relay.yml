---
# yamllint disable rule:comments rule:line-length rule:truthy
# Written by `ralph init`. Passes events on Ralph's and on labelled pull requests on to ralph.yml. They can run a pull
# request's own copy of a workflow, so this one holds no secret and only dispatches.
name: Ralph relay

on:
#% if is_private %#
  pull_request:
    types: [closed, reopened, synchronize, dequeued]
  # Unlike `pull_request`, this can dispatch for a fork, and runs in spite of conflicts. GitHub blocks it in a public
  # repository, so run `ralph init` again if you make this one public.
  pull_request_target: # zizmor: ignore[dangerous-triggers] It checks out nothing, and passes on only a number.
    types: [labeled, unlabeled]
#% else %#
  pull_request:
    types: [closed, reopened, synchronize, dequeued, labeled, unlabeled]
#% endif %#
  pull_request_review:
    types: [submitted, edited, dismissed]
  # A new comment arrives as a review too, but without its text. That is needed to see a command in it.
  pull_request_review_comment:
    types: [created, edited, deleted]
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
      github.event.label.name == 'ralph' ||
      (!github.event.label && (startsWith(github.event.pull_request.head.ref, 'ralph/issue-') ||
      contains(github.event.pull_request.labels.*.name, 'ralph') || contains(github.event.review.body, '/ralph') ||
      contains(github.event.comment.body, '/ralph')) &&
      (github.event.action != 'created' || contains(github.event.comment.body, '/ralph')) &&
      github.event.pull_request.head.repo.full_name == github.repository &&
      (github.event.action != 'synchronize' || github.event.sender.type != 'Bot' ||
      !startsWith(github.event.pull_request.head.ref, 'ralph/issue-')))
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
          PULL: ${{ github.event.pull_request.number }}
          FORK: ${{ github.event.pull_request && github.event.pull_request.head.repo.full_name != github.repository }}
          REF_JSON: ${{ toJSON(github.event.repository.default_branch) }}
        run: |
          if [ "$FORK" = true ] && [ "$GITHUB_EVENT_NAME" = pull_request ]; then
            echo "::error::GitHub does not let a label on a fork's pull request wake Ralph. Comment /ralph status."
            exit 1
          fi
          number="$PULL"
          if [[ "$FORK" != true && "$BRANCH" =~ ^ralph/issue-([1-9][0-9]*)(-[0-9]+)?$ ]]; then
            number="${BASH_REMATCH[1]}"
          fi
          [ -n "$number" ] || exit 0
          curl --silent --show-error --fail --retry 3 --max-time 30 \
            --header "Authorization: Bearer $TOKEN" --header "Content-Type: application/json" \
            --data "{\"ref\": $REF_JSON, \"inputs\": {\"issue\": \"$number\"}}" \
            "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/actions/workflows/ralph.yml/dispatches"
