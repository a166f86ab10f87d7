# A suite in four shards. They share one comment, which is pending until all four have reported.
name: Paceline

on:
  pull_request:

permissions:
  contents: read
  pull-requests: write

jobs:
  benchmarks:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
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
          shard: ${{ matrix.shard }}/4
