name: tfguard
description: Guards every later terraform and tofu command of the job. Put it after the step that installs them.
inputs:
  archive:
    description: The path or URL of a release's archive. The default is the release of this action's own version.
    default: ""
  sha256:
    description: The archive's checksum. The default is the one in the SHA256SUMS beside it.
    default: ""
  check:
    description: The arguments for `tfguard check`, such as `.` or `--environment prod`. Without any, nothing is checked.
    default: ""
  name:
    description: Tells this check's comment from those of the job's other checks, as in a matrix.
    default: ""
  token:
    description: The token that writes the comment on a pull request.
    default: ${{ github.token }}
outputs:
  verdict:
    description: The worst verdict of the check, which is `clear`, `allowed` or `refused`.
    value: ${{ steps.check.outputs.verdict }}
  allow:
    description: The value for TFGUARD_ALLOW that lets the refused plans through. It is empty if there is none.
    value: ${{ steps.check.outputs.allow }}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        ARCHIVE: ${{ inputs.archive }}
        SHA256: ${{ inputs.sha256 }}
        REPOSITORY: ${{ github.action_repository }}
      run: |
        version=$(sed -n 's/^version = "\(.*\)"/\1/p' "$GITHUB_ACTION_PATH/Cargo.toml")
        system=$(uname -s | tr '[:upper:]' '[:lower:]')-$(uname -m | sed 's/arm64/aarch64/')
        release=https://github.com/$REPOSITORY/releases/download/v$version/tfguard-$version-$system.tar.gz
        "$GITHUB_ACTION_PATH/install.sh" "${ARCHIVE:-$release}" ${SHA256:+--sha256 "$SHA256"} --dir "$RUNNER_TEMP/tfguard-bin"
        echo "$RUNNER_TEMP/tfguard-bin" >>"$GITHUB_PATH"
    - id: check
      if: inputs.check != ''
      shell: bash
      env:
        ARGUMENTS: ${{ inputs.check }}
        NAME: ${{ inputs.name }}
        GH_TOKEN: ${{ inputs.token }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
      run: '"$GITHUB_ACTION_PATH/scripts/action-check"'
