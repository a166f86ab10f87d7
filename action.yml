name: Paceline
description: Measure a pull request in turn with its base, and say on it whether anything got slower, and why.
branding:
  icon: activity
  color: green

inputs:
  suites:
    description: The suites to measure, one a line. This needs no service.
    default: ""
  files:
    description: Or else result files to upload, in any known format, one path or glob a line.
    default: ""
  args:
    description: Further flags of `paceline ci`, or with `files` of `paceline upload`. Quotes work as in a shell.
    default: ""
  url:
    description: The service's address. With `suites` it adds history, and `files` needs it.
    default: ""
  project:
    description: The project's name on the service.
    default: ""
  token:
    description: A token of the project. Without one, the job signs in with OIDC, which needs `id-token` set to write.
    default: ""
  testbed:
    description: The kind of host, such as cpu or h100.
    default: ""
  suite:
    description: The name of the suite that `files` belong to.
    default: ""
  shard:
    description: Which part of a matrix this is, as I/N.
    default: ""
  gate:
    description: Whether to fail the job on a regression or a new failure. It does with `suites`, and not with `files`.
    default: ""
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
      # A job with work of its own need not be allowed to read artifacts.
      continue-on-error: ${{ inputs.files != '' || inputs.suites != '' }}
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
        PACELINE_URL: ${{ inputs.url || env.PACELINE_URL }}
        PACELINE_PROJECT: ${{ inputs.project || env.PACELINE_PROJECT }}
        PACELINE_TOKEN: ${{ inputs.token || env.PACELINE_TOKEN }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
        INPUT_SUITES: ${{ inputs.suites }}
        INPUT_FILES: ${{ inputs.files }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_TESTBED: ${{ inputs.testbed }}
        INPUT_SUITE: ${{ inputs.suite }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_GATE: ${{ inputs.gate }}
        INPUT_COMMENT: ${{ inputs.comment }}
        # A fork's job gets no secrets, no OIDC token and no right to comment. Dependabot's may have been given them.
        UNTRUSTED: >-
          ${{ github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name != github.repository }}
        FROM_DEPENDABOT: ${{ github.event_name == 'pull_request' && github.actor == 'dependabot[bot]' }}

    - if: ${{ !cancelled() && steps.send.outputs.saved }}
      uses: actions/upload-artifact@v6
      with:
        name: ${{ steps.send.outputs.artifact }}
        path: ${{ steps.send.outputs.saved }}
        retention-days: 3
