#!/usr/bin/env bash
# nektos/act runs the workflows, and actionlint checks them, with shellcheck for their scripts.
set -euo pipefail
folder="$1/workflows"
[ -x "$folder/bin/act" ] && [ -x "$folder/bin/actionlint" ] && [ -x "$folder/bin/shellcheck" ] && exit 0
rm -rf "$folder"
micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge \
  act=0.2.87 actionlint=1.7.12 'shellcheck=0.11.*'
