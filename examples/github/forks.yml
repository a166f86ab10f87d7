# Add this beside benchmarks.yml to serve pull requests from forks. It checks out nothing, and runs none of their code.
name: Forward benchmarks

on:
  workflow_run:
    workflows: [Benchmarks]
    types: [completed]

permissions:
  actions: read
  contents: read
  id-token: write
  pull-requests: write

jobs:
  forward:
    if: github.event.workflow_run.event == 'pull_request'
    runs-on: ubuntu-latest
    steps:
      - uses: your-org/paceline@main
        with:
          url: https://paceline.example.org
          project: web
