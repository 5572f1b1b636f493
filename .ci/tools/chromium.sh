#!/usr/bin/env bash
# Debian's Chromium, for the tests that need a browser. They find it as .tools/bin/chromium.
set -euo pipefail
tools=$1

if ! command -v chromium >/dev/null; then
  # Not pinned: Debian keeps only its newest build.
  apt-get update --quiet=2
  DEBIAN_FRONTEND=noninteractive apt-get install --yes --quiet=2 --no-install-recommends \
    -o DPkg::Lock::Timeout=300 chromium fonts-dejavu-core
fi
mkdir -p "$tools/bin"
ln -sf "$(command -v chromium)" "$tools/bin/chromium"

# Drives it, from Node.js. It brings no browser of its own.
if [ ! -d "$tools/playwright/node_modules/playwright-core" ]; then
  npm install --prefix "$tools/playwright" --no-audit --no-fund --no-package-lock --ignore-scripts playwright-core@1.64.1
fi
