name: Paceline

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read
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
      - name: Install Paceline, apart from the packages that are measured
        run: |
          python -m venv "$RUNNER_TEMP/paceline"
          "$RUNNER_TEMP/paceline/bin/pip" install git+https://github.com/your-org/paceline@v0.2
      - name: Measure, comment and gate
        run: |
          "$RUNNER_TEMP/paceline/bin/paceline" ci --python python
        env:
          GITHUB_TOKEN: ${{ github.token }}
          PACELINE_TESTBED: cpu
          PACELINE_URL: https://paceline.example.org
          PACELINE_PROJECT: web
          PACELINE_TOKEN: ${{ secrets.PACELINE_TOKEN }}
