# A worker as a CI job: after each benchmark workflow, and hourly for trunk's steps.
# On a hosted runner, measured code can use sudo, and so can read the worker's token. Give that the scope `worker` alone,
# and approve only forks that you would trust with it.
name: Paceline worker

on:
  workflow_run:
    workflows: [Paceline]
    types: [completed]
  schedule:
    - cron: "17 * * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: paceline-worker

jobs:
  work:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      # A private repository needs persist-credentials: true for fetching pull requests, and jobs can then read it too.
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      # This file of yours must list Paceline too, as git+https://github.com/your-org/paceline@v0.2.
      - name: Install Paceline, and what the benchmarks import
        run: pip install -r benchmarks/requirements.txt
      - run: exec paceline worker benchmarks --testbed cpu --repo . --until-idle
        env:
          PACELINE_URL: ${{ vars.PACELINE_URL }}
          PACELINE_PROJECT: ${{ vars.PACELINE_PROJECT }}
          PACELINE_TOKEN: ${{ secrets.PACELINE_WORKER_TOKEN }}
