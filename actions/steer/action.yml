name: Ralph steer
description: Reads an issue from GitHub, decides the next step, records it, and then pushes, comments and dispatches.

inputs:
  issue:
    description: The number of the issue, or of Ralph's pull request for it.
    default: ""
  sweep:
    description: "`true` looks at every loop that is under way, in place of one issue."
    default: "false"
  github-token:
    description: Reads, comments, labels and dispatches.
    default: ${{ github.token }}
  push-token:
    description: A personal access token that pushes and manages the pull request, so that CI runs on it.
    default: ""
  app-id:
    description: The id of a GitHub App that does the same.
    default: ""
  private-key:
    description: That App's private key.
    default: ""
  token-url:
    description: "Where a Ralph server gives out the App's tokens. The job needs `id-token: write`."
    default: ""
  state-format:
    description: The format that this action's release stores. `ralph init` writes it, and a Ralph server reads it.
    default: ""

runs:
  using: composite
  steps:
    - name: Install Ralph
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/../install.sh" "$RUNNER_TEMP/ralph"
    - name: Steer
      shell: bash
      env:
        INPUT_TARGET: ${{ inputs.sweep == 'true' && '--sweep' || format('--issue={0}', inputs.issue) }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
        RALPH_PUSH_TOKEN: ${{ inputs.push-token }}
        RALPH_APP_ID: ${{ inputs.app-id }}
        RALPH_PRIVATE_KEY: ${{ inputs.private-key }}
        RALPH_TOKEN_URL: ${{ inputs.token-url }}
        # A server gets a webhook when checks end, so no job need wait for them.
        RALPH_CHECKS_POLL: ${{ env.RALPH_CHECKS_POLL || (inputs.token-url && '0') }}
      run: exec "$RUNNER_TEMP/ralph/venv/bin/python" -I -m ralph_bot steer "$INPUT_TARGET"
    # A steer that dies before it records anything leaves no trace but its failed run, which the sweep looks for.
    # A job that runs out of time is cancelled, not failed.
    - name: Call the sweep
      if: (failure() || cancelled()) && inputs.sweep != 'true' && !inputs.token-url
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.github-token }}
      run: >-
        curl --silent --show-error --fail --retry 3 --max-time 10 --request PUT
        --header @- <<< "Authorization: Bearer $GITHUB_TOKEN"
        "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/actions/workflows/ralph-sweep.yml/enable"
