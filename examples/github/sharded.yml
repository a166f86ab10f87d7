# A torch suite in four shards, with a stored token. The verdict is pending until all four have reported.
name: Benchmarks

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
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install . torch git+https://github.com/your-org/paceline
      - run: paceline run benchmarks/ --shard ${{ matrix.shard }}/4 --out results.json
      - uses: your-org/paceline@main
        with:
          url: https://paceline.example.org
          project: web
          token: ${{ secrets.PACELINE_TOKEN }}
          files: results.json
          testbed: cpu
