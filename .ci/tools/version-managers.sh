#!/usr/bin/env bash
# mise and pnpm, which keep their settings and stores in the home folder.
set -euo pipefail
folder="$1/managers"
[ -x "$folder/node_modules/.bin/pnpm" ] && exit 0
rm -rf "$folder"
micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge mise
npm install --silent --no-audit --no-fund --no-package-lock --prefix "$folder" pnpm@10
