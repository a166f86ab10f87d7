name: Paceline
description: Upload benchmark results to Paceline, and say on the pull request whether anything got slower.
branding:
  icon: activity
  color: green

inputs:
  url:
    description: The service's address.
    required: true
  project:
    description: The project's name on the service.
    required: true
  files:
    description: Result files in any known format, one path or glob a line. Not needed under `workflow_run`.
    default: ""
  token:
    description: A token of the project. Without one, the job signs in with OIDC, which needs `id-token` set to write.
    default: ""
  testbed:
    description: The kind of host, such as cpu or h100.
    default: ""
  suite:
    description: The suite's name.
    default: ""
  shard:
    description: Which part of a matrix this is, as I/N.
    default: ""
  gate:
    description: Whether to wait for the verdict, and fail the job on a regression or a new failure.
    default: "false"
  comment:
    description: Whether to post the comment from this job when the service does not.
    default: "true"
  github-token:
    description: The token that posts the comment and reads a fork's results.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - if: github.event_name == 'workflow_run'
      uses: actions/download-artifact@v7
      with:
        pattern: paceline-*
        path: ${{ runner.temp }}/paceline-forwarded
        merge-multiple: true
        run-id: ${{ github.event.workflow_run.id }}
        github-token: ${{ inputs.github-token }}

    - id: send
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action.sh"
      env:
        PACELINE_URL: ${{ inputs.url }}
        PACELINE_PROJECT: ${{ inputs.project }}
        PACELINE_TOKEN: ${{ inputs.token }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
        INPUT_FILES: ${{ inputs.files }}
        INPUT_TESTBED: ${{ inputs.testbed }}
        INPUT_SUITE: ${{ inputs.suite }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_GATE: ${{ inputs.gate }}
        INPUT_COMMENT: ${{ inputs.comment }}
        # These jobs get no secrets, no OIDC token and no right to comment.
        UNTRUSTED: >-
          ${{ github.event_name == 'pull_request' &&
          (github.event.pull_request.head.repo.full_name != github.repository || github.actor == 'dependabot[bot]') }}

    - if: steps.send.outputs.saved
      uses: actions/upload-artifact@v6
      with:
        name: ${{ steps.send.outputs.artifact }}
        path: ${{ steps.send.outputs.saved }}
        retention-days: 3
