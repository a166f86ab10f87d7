"""How long `judge` takes, by rows and shards, over 100 trunk runs. Run: python -m benchmarks.verdict_cost"""

import time

import numpy as np

from paceline.evidence import Evidence, RunMatrix, Series
from paceline.policy import Policy
from paceline.verdicts import judge
from paceline.wire import Identity

RUNS = 100


def _evidence(rows: int, shards: int) -> Evidence:
    rng = np.random.default_rng(0)
    values = np.exp(rng.normal(0, 0.02, (RUNS + 1, rows)) + rng.normal(0, 0.05, (RUNS + 1, 1)))

    def runs(commits: list[str]) -> RunMatrix:
        return RunMatrix.blank(commits, [(None, None, None)] * len(commits), rows)

    history, base, head = runs([str(run) for run in range(RUNS)]), runs([str(RUNS - 1)]), runs(["head"] * shards)
    history.values[:], base.values[:] = values[:-1], values[-2]
    history.values[:-1][rng.random((RUNS - 1, rows)) < 0.02] = np.nan
    head.values[np.arange(rows) % shards, np.arange(rows)] = values[-1]
    series = [Series(Identity(f"series {row}", (), "time"), "s", "lower", False) for row in range(rows)]
    return Evidence("cpu", "ops", series, history, base, head, runs([]), lambda _: {}, lambda _: {})


def main() -> None:
    for rows, shards in ((300, 1), (1000, 1), (10_000, 1), (10_000, 200), (30_000, 200)):
        evidence = _evidence(rows, shards)
        seconds = []
        for _ in range(3):
            start = time.process_time()
            judge([evidence], Policy())
            seconds.append(time.process_time() - start)
        print(f"{rows:6} rows, {shards:3} shards: {min(seconds) * 1000:5.0f} ms of processor time")


if __name__ == "__main__":
    main()
