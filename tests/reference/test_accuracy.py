"""Verdicts and trunk's changes stay as accurate on real histories. The bounds leave a little room for chance."""

import gzip
import json

import numpy as np
import pytest

from benchmarks.accuracy import pulls, ranges, trunk
from benchmarks.accuracy.histories import StreamHistory
from paceline.evidence import Series, host_of
from paceline.wire import Identity
from tests.support.reference import REFERENCE, needs

NAMES = ["django", "nautilus", "opentelemetry-java", "pyo3", "pypdf", "tensordict-cpu", "tensordict-gpu"]
pytestmark = needs(*(f"histories/{name}.json.gz" for name in NAMES))


def stream(name):
    stored = json.loads(gzip.decompress((REFERENCE / f"histories/{name}.json.gz").read_bytes()))
    series = [
        Series(Identity(label, (), "time"), *(("ops/s", "higher") if higher else ("s", "lower")), exact=False)
        for label, higher in zip(stored["names"], stored["higher_is_better"], strict=True)
    ]
    values = np.array(stored["runs"], float)
    return StreamHistory(name, series, np.where(values > 0, values, np.nan), [host_of({})] * len(values))


@pytest.fixture(scope="module")
def streams():
    return [stream(name) for name in NAMES]


def test_harmless_pull_requests_are_seldom_flagged_and_slowdowns_are_caught(streams):
    scores = pulls.pooled(pulls.replay(one, seed=0, pulls=40) for one in streams)
    regressions, with_suspects = scores[pulls.REGRESSIONS], scores[pulls.WITH_SUSPECTS]
    assert len(regressions.trials["false alarms"]) > 200
    assert regressions.rate("false alarms") <= 0.025
    assert regressions.rate("caught") >= 0.43
    assert regressions.rate("broad") >= 0.83
    assert regressions.rate("covered") >= 0.95
    assert regressions.rate("false green") <= 0.01
    assert regressions.rate("green") >= 0.7
    assert with_suspects.rate("false alarms") <= 0.09
    assert with_suspects.rate("caught") >= 0.62


def test_steps_planted_in_real_noise_are_found(streams):
    noises = [trunk.noise_of(one) for one in streams if len(one.values) >= trunk.MIN_COMMITS]
    counts = trunk.total(trunk.trial(noise, seed) for noise in noises for seed in range(3))
    assert counts.planted > 200
    assert counts.precision >= 0.96
    assert counts.recall >= 0.83


@pytest.mark.slow
def test_the_overall_change_keeps_to_its_interval(streams):
    excludes_zero, _, covered, found = np.mean([ranges.score(one, 0, 40) for one in streams], axis=0)
    assert excludes_zero <= 0.06
    assert covered >= 0.9
    assert found >= 0.25
