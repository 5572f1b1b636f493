name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    # .ci/run installs Debian packages as root. buildah and the tests' network namespace need the privileges.
    container:
      image: node:22-bookworm
      options: --privileged --init
    steps:
      - name: Install Python and micromamba
        run: |
          apt-get update --quiet=2
          apt-get install --yes --quiet=2 python3-venv iproute2
          curl --fail --silent --show-error --location --output /usr/local/bin/micromamba \
            https://github.com/mamba-org/micromamba-releases/releases/download/2.1.1-0/micromamba-linux-64
          chmod +x /usr/local/bin/micromamba
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          # The tests of upgrades run an earlier release from the history.
          fetch-depth: 0
          persist-credentials: false
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run
