#!/bin/sh
# Installs the five agent CLIs that tests/real runs, each into $1/agents/NAME.
set -eu

install() {
    folder="$TOOLS/agents/$1"
    [ "$(cat "$folder/installed" 2>/dev/null)" = "$2" ] && return
    mkdir -p "$folder"
    # From version 12 on, npm skips a package's install scripts unless this file allows them.
    printf '{"allowScripts": {"%s": true}}\n' "${2%@*}" >"$folder/package.json"
    npm install --prefix "$folder" --no-audit --no-fund --no-package-lock --loglevel error "$2"
    home=$(mktemp -d)
    env -i PATH="$PATH" HOME="$home" "$folder/node_modules/.bin/$1" --version
    rm -rf "$home"
    echo "$2" >"$folder/installed"
}

TOOLS=$1
install claude @anthropic-ai/claude-code@2.1.358
install codex @openai/codex@0.177.3
install opencode opencode-ai@1.19.5
install gemini @google/gemini-cli@0.72.0
install copilot @github/copilot@1.0.102
