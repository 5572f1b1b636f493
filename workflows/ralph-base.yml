---
# yamllint disable rule:comments rule:line-length rule:truthy
# Written by `ralph init`. Starts the sweep when a base branch moves, so that a ready pull request with conflicts is
# brought up to date. Ralph enables this workflow only while a pull request is ready, or while a loop waits for an
# issue that its text names. It holds no secret.
name: Ralph base

on:
  push:
    # The branches that Ralph's pull requests go to. `ralph init` keeps those that you add.
    << {"branches": bases} | yaml | indent(4) >>
  # ralph.yml hears only of the issues that have Ralph's label, or that GitHub has linked as blockers.
  issues:
    types: [closed]

permissions: {}

concurrency:
  group: ralph-base-${{ github.event_name }}

#% set condition = "github.event_name == 'push' || !contains(github.event.issue.labels.*.name, 'ralph')" %#
#% include "start-sweep.j2" %#
