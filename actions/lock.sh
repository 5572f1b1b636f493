#!/usr/bin/env bash
# Writes requirements.txt and uv.txt, with hashes and without addresses. Pass --upgrade to move to newer versions.
set -euo pipefail
cd "$(dirname "$0")"
compile() {
  ../.venv/bin/uv pip compile --quiet --no-config --universal --python-version 3.11 --generate-hashes \
    --no-annotate --custom-compile-command actions/lock.sh "$@"
}
compile requirements.in --output-file requirements.txt "$@"
echo uv | compile - --output-file uv.txt "$@"
