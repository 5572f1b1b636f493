---
# yamllint disable rule:comments rule:line-length rule:truthy
# Written by `ralph init`. Starts the sweep when a base branch moves, so that a ready pull request with conflicts is
# brought up to date. Ralph enables this workflow only while a pull request is ready. It holds no secret.
name: Ralph base

on:
  push:
    # The branches that Ralph's pull requests go to. `ralph init` keeps those that you add.
    << {"branches": bases} | yaml | indent(4) >>

permissions: {}

concurrency:
  group: ralph-base

jobs:
  relay:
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
          REF_JSON: ${{ toJSON(github.event.repository.default_branch) }}
        run: |
          sweep="$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/actions/workflows/ralph-sweep.yml"
          call() {
            curl --silent --show-error --fail --retry 3 --max-time 30 \
              --header "Authorization: Bearer $TOKEN" --header "Content-Type: application/json" "$@"
          }
          start() { call --request PUT "$sweep/enable" && call --data "{\"ref\": $REF_JSON}" "$sweep/dispatches"; }
          # A sweep that is just ending can disable the workflow between the two calls.
          start || start
