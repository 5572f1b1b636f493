#!/usr/bin/env bash
# The wheels that the actions install, so that they can run under act with no network.
set -euo pipefail
root="$(cd "$(dirname "$0")/../.." && pwd)"
folder="$1/action-wheels"
wanted="$("$root/.venv/bin/python" --version; cat "$root/actions/requirements.txt" "$root/actions/uv.txt")"
[ -f "$folder/.wanted" ] && [ "$(cat "$folder/.wanted")" = "$wanted" ] && exit 0
rm -rf "$folder"
"$root/.venv/bin/python" -m pip download --quiet --no-deps --only-binary :all: --require-hashes --dest "$folder" \
  --requirement "$root/actions/requirements.txt" --requirement "$root/actions/uv.txt"
echo "$wanted" > "$folder/.wanted"
