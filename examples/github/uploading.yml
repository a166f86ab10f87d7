# For results that another tool has measured. They are judged by trunk's history.
name: Paceline

on:
  push:
    branches: [main]
  pull_request:
  merge_group:

permissions:
  contents: read
  id-token: write # Signs in to Paceline with no stored secret.
  pull-requests: write # Only needed when the service does not post the comment itself.

jobs:
  benchmarks:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install . pytest pytest-benchmark
      - run: pytest benchmarks --benchmark-json results.json
      - uses: your-org/paceline@v0.2
        with:
          url: https://paceline.example.org
          project: web
          files: results.json
          testbed: cpu
          suite: benchmarks
