#!/bin/sh
# GitHub's reasons to refuse a push. The fake GitHub sets the FAKE_* variables for each request.
refuse() { echo "$1" >&2; exit 1; }

while read -r old new ref; do
  case $new in *[!0]*) ;; *) continue ;; esac
  if [ -n "$FAKE_NO_WORKFLOWS" ]; then
    file=$(git log -m --full-history --format= --name-only "$new" --not --all -- .github/workflows | grep -m1 .)
    case $FAKE_COMPARES_NEW_BRANCHES:$ref:$(echo "$old" | tr -d 0) in
      yes:refs/heads/*:) file=$(git diff --name-only HEAD "$new" -- .github/workflows | grep -m1 .) ;;
    esac
    [ -z "$file" ] ||
      refuse "refusing to allow a GitHub App to create or update workflow \`$file\` without \`workflows\` permission"
  fi
  if [ -n "$FAKE_BLOCKED_SECRET" ] && git log -p "$new" --not --all | grep -qF "$FAKE_BLOCKED_SECRET"; then
    refuse "error: GH013: Repository rule violations found for $ref. Push cannot contain secrets"
  fi
  case " $FAKE_QUEUED " in *" ${ref#refs/heads/} "*)
    refuse "error: GH006: Protected branch update failed for $ref. A pull request for it is in a merge queue." ;;
  esac
  case $ref in refs/heads/ralph/*) ;; *) continue ;; esac
  [ -z "$FAKE_REFUSAL" ] || refuse "error: GH013: Repository rule violations found for $ref. $FAKE_REFUSAL"
  if [ -n "$FAKE_SIGNATURES" ]; then
    for commit in $(git rev-list "$new" --not --branches); do
      git cat-file commit "$commit" | grep -q '^gpgsig ' ||
        refuse "error: GH013: Repository rule violations found for $ref. Commits must have verified signatures."
    done
  fi
done
