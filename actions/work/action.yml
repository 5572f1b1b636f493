name: Ralph work
description: Runs one agent and the gates for one ticket, and uploads the result for the steer job.

inputs:
  issue:
    description: The issue's number.
    required: true
  ticket:
    description: The id of its open ticket.
    required: true
  agent-version:
    description: The version of the agent's CLI to install, in place of the one that Ralph was tested with.
    default: ""
  github-token:
    description: >-
      Fetches the ticket and its commits. It is kept from the agent and the gates, unless `copilot_uses_job_token`
      gives it to Copilot CLI.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    # An artifact is the result's only way to the steer job. With storage full, even the smallest upload fails.
    - name: Write a test artifact
      shell: bash
      run: mkdir -p "$RUNNER_TEMP/ralph-upload-test" && echo ok > "$RUNNER_TEMP/ralph-upload-test/ok.txt"
    - name: Check that artifacts can be uploaded
      id: upload-test
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ralph-upload-test-${{ inputs.ticket }}-${{ github.run_attempt }}
        path: ${{ runner.temp }}/ralph-upload-test
        retention-days: 1
    - name: Install Ralph
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/../install.sh" "$RUNNER_TEMP/ralph"
    - name: Work
      id: work
      shell: bash
      env:
        INPUT_ISSUE: ${{ inputs.issue }}
        INPUT_TICKET: ${{ inputs.ticket }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
        RALPH_AGENT_VERSION: ${{ inputs.agent-version || env.RALPH_AGENT_VERSION }}
        RALPH_INSTALL_AGENTS_IN: ${{ runner.temp }}/ralph/agents
      # -I keeps the work tree and the project's PYTHON* variables away from Ralph's own imports.
      run: >-
        exec "$RUNNER_TEMP/ralph/venv/bin/python" -I -m ralph_bot work
        "--issue=$INPUT_ISSUE" "--ticket=$INPUT_TICKET" "--out=$RUNNER_TEMP/ralph/out"
    # The steer job reads these annotations. See github/run_endings.py.
    - name: Report that no agent was started
      if: always() && steps.work.outcome == 'skipped'
      shell: bash
      env:
        CAUSE: ${{ steps.upload-test.outcome == 'failure' && 'an artifact could not be uploaded' || 'an earlier step did not finish' }}
      run: 'echo "::error::Ralph started no agent, because $CAUSE."'
    - name: Upload the result
      if: always()
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ralph-result-${{ inputs.ticket }}-${{ github.run_attempt }}
        path: ${{ runner.temp }}/ralph/out/result
        if-no-files-found: ignore
        retention-days: 7
    - name: Upload files for people
      if: always()
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ralph-files-${{ inputs.ticket }}-${{ github.run_attempt }}
        path: ${{ runner.temp }}/ralph/out/files
        if-no-files-found: ignore
        retention-days: 30
