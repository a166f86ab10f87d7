"""Ratios within a run, on real histories: two series are scaled so that they are equal in the runs around it."""

import gzip
import json

import numpy as np

from paceline.stats.within_run import difference
from paceline.wire import Result
from tests.support.reference import REFERENCE, needs

pytestmark = needs("histories")
TRIALS, BEFORE, AROUND = 1000, 30, 5


def trials(path):
    values, choose = np.array(json.loads(gzip.decompress(path.read_bytes()))["runs"], float), np.random.default_rng(0)
    for _ in range(TRIALS):
        column, run = choose.integers(values.shape[1] - 1), choose.integers(BEFORE, len(values) - AROUND)
        ratios = np.divide(*values[run - BEFORE : run + AROUND + 1, column : column + 2].T)
        if np.isfinite(ratios[BEFORE - AROUND :]).all():
            ratios /= np.median(np.delete(ratios, BEFORE)[BEFORE - AROUND :])
            result, reference = (Result(name="a", samples=[value]) for value in (float(ratios[BEFORE]), 1))
            yield difference(result, reference, [(ratio, 1) for ratio in ratios[:BEFORE].tolist()], 0.02, ratios=50)


def test_intervals_from_history_hold_and_equal_results_are_seldom_told_apart():
    found = [
        one for path in sorted((REFERENCE / "histories").glob("*.json.gz")) for one in trials(path) if one.interval
    ]
    covered = np.mean([one.interval[0] <= 0 <= one.interval[1] for one in found])
    told_apart = sum(one.outcome in ("worse", "better") for one in found)
    print(f"Of {len(found)} intervals, {covered:.1%} cover; {told_apart} ratios are called worse or better")
    assert 0.91 < covered < 0.97
    assert told_apart < 0.003 * len(found)
