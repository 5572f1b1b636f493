#!/usr/bin/env bash
# Debian's bubblewrap, for the tests of confinement. They find it on PATH, as Ralph does.
set -euo pipefail

if ! command -v bwrap >/dev/null; then
  apt-get update --quiet=2
  DEBIAN_FRONTEND=noninteractive apt-get install --yes --quiet=2 --no-install-recommends \
    -o DPkg::Lock::Timeout=300 bubblewrap
fi
