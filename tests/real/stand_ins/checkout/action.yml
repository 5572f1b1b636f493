name: Stand-in for actions/checkout
description: A checkout of depth 1 from the fake GitHub. Like the real one, it leaves its token behind unless told not to.
inputs:
  persist-credentials:
    description: Whether the token stays in git's configuration.
    default: "true"
runs:
  using: composite
  steps:
    - shell: bash
      env:
        TOKEN: ${{ github.token }}
        PERSIST: ${{ inputs.persist-credentials }}
      run: |
        git init --quiet
        git remote add origin "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
        git config http.extraheader "Authorization: Bearer $TOKEN"
        git fetch --quiet --depth=1 origin HEAD
        git checkout --quiet -B main FETCH_HEAD
        [ "$PERSIST" = true ] || git config --unset http.extraheader
