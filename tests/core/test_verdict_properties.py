"""What must hold for any history, on seeded random ones with hosts, spikes, steps and gaps."""

import dataclasses
import json
import math

import numpy as np
import pytest

from paceline.stats import nanstats
from paceline.stats.host_model import HostModel
from tests.support.evidence import FAILED, noisy, rows, verdicts

pytestmark = pytest.mark.filterwarnings("error")
SEVERITY = {"improvement": 0, "unchanged": 1, "flaky": 2, "suspect": 3, "regression": 4}


def project(seed):
    rng = np.random.default_rng(seed)
    runs, width = rng.choice([2, 6, 12, 30, 80]), rng.choice([1, 3, 5, 12, 40])
    costs = rng.standard_t(4, (runs + 1, width)) * rng.uniform(0.003, 0.05, width)
    costs += rng.normal(0, rng.choice([0, 0.05]), (runs + 1, 1)) * rng.uniform(0.5, 1.5, width)
    costs += (np.arange(runs + 1)[:, None] > rng.integers(0, 4 * runs, width)) * rng.normal(0, 0.3, width)
    costs[:-2][rng.random((runs - 1, width)) < 0.05] = np.nan
    return np.exp(costs[:-1]), np.exp(costs[-1]), rng


@pytest.mark.parametrize("seed", range(25))
def test_scaling_units_changes_nothing(seed):
    history, head, rng = project(seed)
    head *= rng.choice([1, 1.1, 2], len(head))
    units = 10.0 ** rng.integers(-9, 9, len(head))
    for plain, scaled in zip(rows(history, head), rows(history * units, head * units), strict=True):
        assert plain.verdict == scaled.verdict
        assert plain.interval == pytest.approx(scaled.interval)


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize("everything", [False, True])
def test_a_larger_slowdown_never_gets_a_milder_verdict(seed, everything):
    history, head, _ = project(seed)
    slowed = np.arange(len(head)) < (len(head) if everything else 1)
    factors = [0.3, 0.8, 1, 1.03, 1.07, 1.15, 1.3, 1.6, 2.5, 10, 1000]
    found = [[SEVERITY[verdict] for verdict in verdicts(history, head * factor**slowed)] for factor in factors]
    assert (np.diff(found, axis=0)[:, slowed] >= 0).all()


@pytest.mark.parametrize("seed", range(15))
def test_the_order_of_runs_and_series_does_not_matter(seed):
    history, head, rng = project(seed)
    heads = head * rng.choice([1, 1.3], len(head)) * noisy(4, len(head), seed=seed)
    heads[1:][rng.random((3, len(head))) < 0.4] = np.nan
    order = rng.permutation(len(head))
    plain, shuffled = rows(history, heads), rows(history[:, order], heads[::-1, order])
    assert [plain[column].verdict for column in order] == [row.verdict for row in shuffled]
    assert [plain[column].head for column in order] == pytest.approx([row.head for row in shuffled])


@pytest.mark.parametrize("seed", range(60))
def test_any_values_give_finite_rows_whose_interval_holds_the_change(seed):
    rng = np.random.default_rng(seed)
    values = [0, 1, 1, 1.1, 2, -1, 1e100, 1e-300, np.nan, FAILED][: rng.integers(2, 11)] + [np.nan] * (seed % 3) ** 3
    width = rng.integers(1, 12)
    history, head, later = (rng.choice(values, (runs, width)) for runs in rng.integers([0, 1, 0], [14, 4, 4]))
    better = rng.choice(["lower", "higher"]).item()
    for row in rows(history, head, later=later, unit="points", better=better, exact=seed % 4 == 0):
        json.dumps(dataclasses.asdict(row), allow_nan=False)
        assert "nan" not in row.reason
        assert row.interval is None or row.interval[0] <= row.change <= row.interval[1]


def test_harmless_pull_requests_rarely_raise_an_alarm_however_many_rows_they_have():
    alarms = 0
    for seed in range(60):
        runs = noisy(31, 300, 0.03, seed) * noisy(31, 1, 0.05, seed + 1000)
        alarms += "regression" in verdicts(runs[:-1], runs[-1])
    assert alarms <= 1


def test_quantiles_with_gaps_agree_with_numpys():
    values = noisy(9, 50)
    values[1:][noisy(8, 50, seed=1) > 1] = np.nan
    assert nanstats.quantile(values, 0.65) == pytest.approx(np.nanquantile(values, 0.65, axis=0))
    assert math.isnan(nanstats.median(np.full((3, 1), np.nan))[0])


def test_a_running_median_reaches_across_gaps():
    values = noisy(15, 200)
    values[noisy(15, 200, seed=1) > 1.005] = np.nan
    for column, medians in zip(values.T, nanstats.running_median(values, 3).T, strict=True):
        measured = column[~np.isnan(column)]
        expected = [np.median(measured[max(0, at - 3) : at + 4]) for at in range(len(measured))]
        assert medians[~np.isnan(column)] == pytest.approx(expected)


@pytest.mark.parametrize("width", [6, 40])
def test_a_trunk_run_is_predicted_as_if_it_were_new(width):
    deviations = np.log(noisy(20, width) * noisy(20, 1, 0.05, seed=1))
    model = HostModel.fit(deviations, np.zeros_like(deviations))
    others = model.runs[1:]
    weights = np.linalg.solve(others @ others.T + 1.5 * 20 * np.eye(19), others)
    as_new = HostModel(model.scale, others, weights, 1 - (others * weights).sum(axis=0), model.gains[1:]).predict(
        deviations[:1]
    )
    assert model.predict(deviations, fitted=True)[0] == pytest.approx(as_new[0])
