name: Test

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  # Each change gets the quick tests. The slow ones run nightly, and on request.
  TARGET: ${{ contains(fromJSON('["schedule", "workflow_dispatch"]'), github.event_name) && 'test-slow' || 'test' }}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt # What `make setup` installs.
      # tests/install-programs.sh gets actionlint, act and Gitea through it, and the other programs that tests drive through apt.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Run the tests
        shell: bash
        run: make "$TARGET" | tee "$RUNNER_TEMP/tests.log"
      - name: Say what was not run
        if: ${{ !cancelled() }}
        run: |
          {
            echo "### Tests that were not run"
            echo '```'
            grep '^SKIPPED' "$RUNNER_TEMP/tests.log" || echo "None were skipped."
            echo '```'
          } >> "$GITHUB_STEP_SUMMARY"
