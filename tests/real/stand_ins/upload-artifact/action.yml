name: Stand-in for actions/upload-artifact
description: Copies the folder to where the test hands it to the fake GitHub.
inputs:
  name:
    description: The artifact's name.
  path:
    description: A folder.
  if-no-files-found:
    description: Anything but `ignore` fails without the folder.
  retention-days:
    description: Not used.
runs:
  using: composite
  steps:
    - if: env.STAND_IN_STORAGE_IS_FULL
      shell: bash
      run: exit 1
    - shell: bash
      env:
        NAME: ${{ inputs.name }}
        FOLDER: ${{ inputs.path }}
        WITHOUT: ${{ inputs.if-no-files-found }}
      run: if [ -d "$FOLDER" ]; then cp -R "$FOLDER" "$STAND_IN_ARTIFACTS/$NAME"; else [ "$WITHOUT" = ignore ]; fi
