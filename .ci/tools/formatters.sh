#!/usr/bin/env bash
# Prettier and yamllint, which check the files that `ralph init` writes.
set -euo pipefail
folder=$1/formatters

if [ ! -x "$folder/node_modules/.bin/prettier" ]; then
  mkdir -p "$folder"
  npm install --silent --prefix "$folder" --no-package-lock --ignore-scripts prettier@3.10.3
fi

if [ ! -x "$folder/python/bin/yamllint" ]; then
  python3 -m venv "$folder/python"
  "$folder/python/bin/pip" install --quiet yamllint==1.38.0
fi
