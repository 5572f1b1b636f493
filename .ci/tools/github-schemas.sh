#!/usr/bin/env bash
# GitHub's published OpenAPI description and GraphQL schema, as .tools/github/{openapi.json,schema.graphql}.
set -euo pipefail
target=$1/github

# The packages unpack to 400 MB, so only the one file is taken from each.
take() {
  local package=$1 member=$2 name=$3 scratch
  [ -s "$target/$name" ] && return
  scratch=$(mktemp -d)
  tar -xzOf "$scratch/$(cd "$scratch" && npm pack --silent "$package")" "package/$member" >"$scratch/$name"
  mkdir -p "$target"
  mv "$scratch/$name" "$target/$name"
  rm -r "$scratch"
}

take @octokit/openapi@24.0.0 generated/api.github.com.json openapi.json
take @octokit/graphql-schema@16.0.0 schema.graphql schema.graphql
