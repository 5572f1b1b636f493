---
# yamllint disable rule:comments rule:line-length rule:truthy
# Written by `ralph init`. Picks up after lost events and ends timed pauses. Ralph enables this workflow while a
# loop is under way and disables it afterwards, so an idle repository uses no minutes.
name: Ralph sweep

on:
  schedule:
    # Not on the hour, when GitHub drops the most.
    - cron: "7-59/10 * * * *"
  workflow_dispatch:
#% if ci %#
  # The end of CI on an adopted pull request. The relay is always enabled, so it would run for every pull request.
  workflow_run: # zizmor: ignore[dangerous-triggers] It checks out nothing, and reads nothing from the event.
    << {"workflows": ci} | yaml | indent(4) >>
    types: [completed]
    branches-ignore: ["ralph/issue-*"]
#% endif %#

permissions: {}

concurrency:
  group: ralph-sweep

jobs:
  steer:
    if: >-
      github.event_name != 'workflow_run' ||
      (github.event.workflow_run.pull_requests[0] && !startsWith(github.event.workflow_run.head_branch, 'ralph/issue-'))
    runs-on: ubuntu-slim
    timeout-minutes: 15
    permissions:
      contents: write
      issues: write
      pull-requests: write
      actions: write
      checks: read
      statuses: read
    cache-mode: none
    steps:
      - uses: << source.repo >>/actions/steer@<< source.ref >>
        with:
          sweep: true
          app-id: ${{ secrets.RALPH_APP_ID }}
          private-key: ${{ secrets.RALPH_PRIVATE_KEY }}
          push-token: ${{ secrets.RALPH_PUSH_TOKEN }}
