#!/usr/bin/env bash
# GitHub's example webhook payloads.
set -euo pipefail
folder=$1/webhooks-examples

if [ ! -f "$folder/node_modules/@octokit/webhooks-examples/api.github.com/index.json" ]; then
  mkdir -p "$folder"
  npm install --silent --prefix "$folder" --no-package-lock --ignore-scripts @octokit/webhooks-examples@7.6.1
fi
