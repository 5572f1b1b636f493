#!/usr/bin/env bash
# sandbox-runtime, which confines on macOS and is tested here through its Linux back end, with what that needs.
set -euo pipefail
folder="$1/sandbox-runtime"
[ -x "$folder/node_modules/.bin/srt" ] && exit 0
rm -rf "$folder"
micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge 'nodejs=24.*' ripgrep socat
npm install --silent --no-audit --no-fund --no-package-lock --prefix "$folder" @anthropic-ai/sandbox-runtime@0.0.84
