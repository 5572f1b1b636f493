---
# yamllint disable rule:comments rule:line-length rule:truthy
# Written by `ralph init`. Run it again to upgrade: it renews the triggers, conditions, permissions and Ralph's
# version, and keeps the rest, such as `runs-on`, `services`, toolchain steps and `env`.
name: Ralph
# Ralph finds a ticket's run by the id in this name.
run-name: "Ralph #${{ inputs.issue || github.event.issue.number }} ${{ inputs.ticket }}"

on:
#% if not token_url %#
  issues:
    types: [labeled, unlabeled, edited, closed, reopened]
  issue_comment: # zizmor: ignore[dangerous-triggers] It only wakes `steer`, which checks who wrote what.
    types: [created, edited, deleted]
#% endif %#
  workflow_dispatch:
    inputs:
      issue:
        description: The issue's number
        required: true
        type: string
      ticket:
        description: Set by Ralph. Leave it empty to make Ralph look at the issue again.
        required: false
        type: string

permissions: {}

# A doubled dispatch waits for the first, and no event can evict another.
concurrency:
  group: ralph-${{ inputs.ticket || github.run_id }}

jobs:
  # Runs the agent and the gates. It cannot write to GitHub, but the agent can reach every secret named here.
  work:
    if: inputs.ticket
    runs-on: ubuntu-latest
    timeout-minutes: 180
    permissions:
      contents: read
      actions: read
      issues: read
      pull-requests: read
#% for name in work_writes %#
      << name >>: write
#% endfor %#
    cache-mode: read
#% if draft.services %#
    << {"services": draft.services} | yaml | indent(4) >>
#% endif %#
#% if draft.env %#
    << {"env": draft.env} | yaml | indent(4) >>
#% endif %#
    steps:
      # Toolchain steps go between the checkout and Ralph. They see the default branch, and Ralph then moves to
      # the work branch: so install the project's dependencies with `setup` in .ralph/config.toml, not here.
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
#% if draft.submodules %#
          submodules: recursive
#% endif %#
#% for tool in draft.toolchain %#
      - << tool | step | indent(8) >>
#% endfor %#
      - uses: << source.repo >>/actions/work@<< source.ref >>
        with:
          issue: ${{ inputs.issue }}
          ticket: ${{ inputs.ticket }}
#% if secrets %#
        env:
#% for name in secrets %#
          << name >>: ${{ secrets.<< name >> }}
#% endfor %#
#% endif %#

  # Decides, pushes and comments. It holds no model key and runs none of the repository's code.
  steer:
    needs: work
#% if token_url %#
    if: always()
#% else %#
    if: >-
      always() && (
      github.event_name == 'workflow_dispatch' ||
      (github.event_name == 'issues' && (
      github.event.label.name == 'ralph' ||
      (!github.event.label && contains(github.event.issue.labels.*.name, 'ralph')) ||
      (github.event.action == 'closed' && github.event.issue.issue_dependencies_summary.total_blocking > 0))) ||
      (github.event_name == 'issue_comment' && !startsWith(github.event.comment.body, '<!-- ralph:') && (
      contains(github.event.issue.labels.*.name, 'ralph') ||
      contains(github.event.issue.body, '<!-- ralph:begin -->') ||
      contains(github.event.comment.body, '/ralph'))))
#% endif %#
    runs-on: ubuntu-slim
    # This runner ends at 15, and a `steer` that is cut short still has to call the sweep.
    timeout-minutes: 14
    permissions:
      contents: write
      issues: write
      pull-requests: write
      actions: write
      checks: read
      statuses: read
#% if token_url %#
      id-token: write
#% endif %#
    cache-mode: none
    steps:
      - uses: << source.repo >>/actions/steer@<< source.ref >>
        with:
          issue: ${{ inputs.issue || github.event.issue.number }}
#% if state_format %#
          state-format: << state_format >>
#% endif %#
#% if token_url %#
          token-url: << token_url >>
#% else %#
          app-id: ${{ secrets.RALPH_APP_ID }}
          private-key: ${{ secrets.RALPH_PRIVATE_KEY }}
          push-token: ${{ secrets.RALPH_PUSH_TOKEN }}
#% endif %#
