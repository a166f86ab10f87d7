# How Paceline tracks its own speed. Copy to .github/workflows/ in a fork of Paceline, and set PACELINE_URL.
name: Speed

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read
  id-token: write
  pull-requests: write

jobs:
  w1:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install '.[server,postgres]'
      - run: python -m benchmarks.peers --cpu --out w1.json
      - uses: ./
        with:
          url: ${{ vars.PACELINE_URL }}
          project: paceline
          testbed: github
          files: w1.json
