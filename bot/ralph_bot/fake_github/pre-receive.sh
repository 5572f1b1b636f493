#!/bin/sh
# GitHub's reasons to refuse a push. The fake GitHub sets the FAKE_* variables for each request.
refuse() { echo "$1" >&2; exit 1; }

tips= workflows=
while read -r old new ref; do
  case $new in *[!0]*) ;; *) continue ;; esac
  case $old in *[!0]*) compared= ;; *) compared=$FAKE_COMPARES_NEW_BRANCHES ;; esac
  case $compared:$ref in
    yes:refs/heads/*) workflows=${workflows:-$(git diff --name-only HEAD "$new" -- .github/workflows)} ;;
    *) tips="$tips $new" ;;
  esac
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

[ -n "$FAKE_NO_WORKFLOWS" ] || exit 0
for file in $workflows $(git log -m --full-history --format= --name-only $tips --not --all -- .github/workflows); do
  refuse "refusing to allow a GitHub App to create or update workflow \`$file\` without \`workflows\` permission"
done
