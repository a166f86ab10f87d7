name: Paceline

on:
  push:
    branches: [main]
  pull_request:
  merge_group:

permissions:
  contents: read
  id-token: write
  pull-requests: write

jobs:
  benchmarks:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install . pytest pytest-benchmark
      - uses: your-org/paceline@v0.2
        with:
          suites: benchmarks
          testbed: cpu
          url: https://paceline.example.org
          project: web
