# The steps' logic is in packaging/action. Inputs reach it only through the environment. See docs/guides/ci.md.
name: sitemend
description: Finds dead links in a site or its sources, marks their lines, and can open a pull request with the repairs
branding: { icon: link, color: green }

inputs:
  command:
    description: "`lint` checks the sources, `audit` a built folder or an address, and `install` only puts sitemend on the PATH"
    default: lint
  args:
    description: The command's arguments, without --format and --output. Quotes work as in a shell, and nothing is expanded
    default: .
  working-directory:
    description: The folder to run in
    default: .
  pull-request:
    description: "`true` opens a pull request with what `lint --fix` repairs. After an `audit`, it lints the working directory"
    default: "false"
  token:
    description: The token that pushes the repairs and opens their pull request. sitemend itself never gets it
    default: ${{ github.token }}
  version:
    description: The release to download. By default, the action's own
  sha256:
    description: The checksum that the release's archive must have. By default, the one in the release's SHA256SUMS
  binary:
    description: The path of a sitemend binary to use, in place of a download

outputs:
  exit-code:
    description: 0 without findings, 1 with findings, 2 if the run failed
    value: ${{ steps.check.outputs.exit-code }}
  pull-request-url:
    description: The address of the pull request with the repairs, if there are any
    value: ${{ steps.pull-request.outputs.url }}

runs:
  using: composite
  steps:
    - name: Install sitemend
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/packaging/action/install"
      env:
        INPUT_BINARY: ${{ inputs.binary }}
        INPUT_VERSION: ${{ inputs.version }}
        INPUT_SHA256: ${{ inputs.sha256 }}
        ACTION_REPOSITORY: ${{ github.action_repository }}

    - name: Check
      id: check
      if: inputs.command != 'install'
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/packaging/action/check"
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        INPUT_PULL_REQUEST: ${{ inputs.pull-request }}

    - name: Open a pull request
      id: pull-request
      if: ${{ !cancelled() && steps.check.outputs.commit != '' }}
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/packaging/action/pull-request"
      env:
        INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        REPAIR_COMMIT: ${{ steps.check.outputs.commit }}
        GH_TOKEN: ${{ inputs.token }}
