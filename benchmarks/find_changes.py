"""Time and memory of the search for changes: `python -m benchmarks.find_changes`."""

import time
import tracemalloc

import numpy as np

from paceline.stats.steps import find_changes
from paceline.stats.steps.spans import Floats


def history(commits: int, series: int) -> Floats:
    """Two kinds of host, heavy-tailed noise, gaps, and a step in a third of the series."""
    rng = np.random.default_rng(0)
    logs = 0.02 * rng.standard_t(4, (commits, series))
    logs += (rng.random((commits, 1)) < 0.3) * rng.uniform(0.1, 0.3, series)
    logs += (np.arange(commits)[:, None] >= rng.integers(0, 3 * commits, series)) * rng.normal(0, 0.2, series)
    logs[rng.random(logs.shape) < 0.05] = np.nan
    return np.exp(logs)


def main() -> None:
    for commits, series in ((120, 300), (300, 1_000), (300, 10_000)):
        values = history(commits, series)
        started = time.process_time()
        changes = find_changes(values)
        seconds = time.process_time() - started
        tracemalloc.start()
        find_changes(values)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(
            f"{series} series, {commits} commits: {len(changes)} changes, {seconds:.2f} s of CPU, {peak / 1e6:.0f} MB"
        )


if __name__ == "__main__":
    main()
