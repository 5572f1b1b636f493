#!/usr/bin/env bash
# Installs this checkout's Ralph as FOLDER/venv. The job's PATH, variables, Python and uv stay as they are, which
# setup-python and setup-uv would not allow.
set -euo pipefail
actions="$(cd "$(dirname "$0")" && pwd)"
mkdir -p "$1"
cd "$1"
folder="$PWD"

# What the job has set for its own project must not apply here. A mirror may: every download is checked by hash.
for name in "${!PYTHON@}" "${!PIP_@}" "${!UV_@}" VIRTUAL_ENV CONDA_PREFIX; do
  case "$name" in
    *INDEX* | *FIND_LINKS | *OFFLINE | *MIRROR | *CERT* | *TLS | *PROXY | *TIMEOUT | *_HOST | PIP_CONFIG_FILE) ;;
    *) unset "$name" ;;
  esac
done
export UV_NO_CONFIG=1 UV_CACHE_DIR="$folder/cache" UV_PYTHON_INSTALL_DIR="$folder/python"

fetch_uv() {
  # The first Python on the PATH may be a project's environment that has no pip.
  while read -r python; do
    if "$python" -I -c 'import pip' 2>/dev/null; then
      "$python" -I -m pip install --quiet --disable-pip-version-check --no-cache-dir --no-compile --no-deps \
        --only-binary :all: --require-hashes --target "$folder/uv" --requirement "$actions/uv.txt"
      return
    fi
  done < <(type -aP python3 python)
  echo "::error::Ralph needs Python with pip. Install python3-pip on the runner, or add actions/setup-python first."
  return 1
}

[ -x uv/bin/uv ] || PIP_ROOT_USER_ACTION=ignore fetch_uv
# uv downloads a Python only if the runner has none of these versions.
uv/bin/uv venv --quiet --clear --no-project --python 'cpython>=3.11,<3.15' venv
uv/bin/uv pip install --quiet --python venv --no-deps --only-binary :all: --require-hashes \
  --requirements "$actions/requirements.txt"
# A copy, because an action that is used by a local path lies in the tree that the agent changes.
cp -R "$actions/../bot/ralph_bot" venv/lib/python3*/site-packages/
