#!/usr/bin/env bash
# The test runners whose reports Ralph reads, and the TypeScript compiler.
set -euo pipefail
folder="$1/runners"
if [ ! -x "$folder/node_modules/.bin/tsc" ]; then
  mkdir -p "$folder"
  npm install --silent --no-audit --no-fund --prefix "$folder" jest@30 vitest@3 mocha@10 typescript@5
fi
[ -x "$folder/go/bin/go" ] ||
  micromamba create --quiet --yes --prefix "$folder/go" --override-channels --channel conda-forge go-nocgo
command -v cargo > /dev/null || [ -x "$folder/rust/bin/cargo" ] ||
  micromamba create --quiet --yes --prefix "$folder/rust" --override-channels --channel conda-forge rust
