# A fork's job cannot comment. This does so for it, and runs none of the fork's code.
name: Paceline for forks

on:
  workflow_run:
    workflows: [Paceline]
    types: [completed]

permissions:
  actions: read
  contents: read
  pull-requests: write

jobs:
  forward:
    if: github.event.workflow_run.event == 'pull_request'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6 # Trunk, for its policy.
      - uses: your-org/paceline@v0.2
