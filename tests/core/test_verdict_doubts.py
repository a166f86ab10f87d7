"""A comparison is clean only if it could have seen a large slowdown, and a few noisy rows do not keep it from that."""

import re

import numpy as np
import pytest

from paceline.comparison import Comparison
from paceline.policy import Policy
from paceline.verdicts import judge
from tests.support.evidence import comparison, evidence, noisy, rows, verdicts

XEON, EPYC = ("Xeon", None, None), ("EPYC", None, None)


def beside_steady_series(history, head, steady=11, **options):
    """The comparison of one series with this history, in a suite whose other series are steady."""
    runs = noisy(len(history) + 1, 1 + steady)
    runs[:, 0] *= [*history, head]
    return comparison(runs[:-1], runs[-1], **options)


def test_a_row_that_doubled_on_a_short_and_noisy_history_is_not_clean():
    found = beside_steady_series([1, 1.9, 0.8, 1.6, 2.1, 1], 2.2)
    assert (found.status, found.rows[0].unresolved) == ("inconclusive", True)
    assert not any(row.unresolved for row in found.rows[1:])


def test_a_noisy_row_that_looks_no_worse_leaves_the_comparison_clean():
    found = beside_steady_series([*noisy(30, 1, 0.4)[:, 0], 1], 1.1)
    assert (found.status, found.rows[0].unresolved) == ("clean", True)


def test_noisy_neighbours_do_not_make_a_steady_row_unresolved():
    history = np.hstack([noisy(14, 2, 0.5), noisy(14, 2, 0.005, seed=1)])
    assert [row.unresolved for row in rows(history, np.ones(4))[2:]] == [False, False]


def test_a_suite_that_is_noisy_throughout_is_not_clean_until_the_resolution_allows():
    history = np.vstack([noisy(30, 12, 0.3), np.ones(12)])
    assert comparison(history, np.ones(12)).status == "inconclusive"
    assert comparison(history, np.ones(12), Policy(resolution=3)).status == "clean"


@pytest.mark.parametrize("history", [[1, 3, 1], [1, 3, 1, 3], [3, 1, 3, 1, 3, 1], [1, 3] * 10])
@pytest.mark.parametrize(("head", "verdict"), [(10, {"suspect", "regression"}), (30, {"regression"})])
def test_a_head_far_beyond_all_of_trunks_wild_runs_is_flagged(history, head, verdict):
    assert set(verdicts(np.array(history)[:, None], [head])) <= verdict


@pytest.mark.parametrize("history", [[1, 3, 1], [1, 30, 1, 30], [1, 40, 9, 100, 2, 60, 1]])
def test_no_reason_quotes_an_absurd_limit(history):
    [row] = rows(np.array(history)[:, None], [1.2 * history[-1]])
    assert row.unresolved
    assert not re.search(r"\d,\d{3}%|[4-9]\d\d%", row.reason)
    assert row.detectable is None or row.detectable < 20


def test_a_doubling_is_not_hidden_by_an_outlier_at_the_base():
    history = np.ones(40)
    history[[10, 20, -1]] = 4
    assert beside_steady_series(history, 2).status == "inconclusive"
    assert beside_steady_series(history, 1).status == "clean"


@pytest.mark.parametrize("width", [1, 12])
def test_a_step_that_trunk_took_at_the_base_is_no_doubt(width):
    history = noisy(30, width)
    history[-1] *= 2
    assert comparison(history, 2 * noisy(1, width, seed=1)[0]).status == "clean"


def test_a_slowdown_that_is_put_down_to_flakiness_is_unresolved():
    history = np.ones(40)
    history[3:36:8] = 2
    found = beside_steady_series(history, 2)
    assert (found.status, found.rows[0].verdict, found.rows[0].unresolved) == ("inconclusive", "flaky", True)


@pytest.mark.parametrize("width", [2, 4, 6, 20])
@pytest.mark.parametrize("host", [0.85, 1, 1.15])
def test_a_slowdown_of_a_whole_suite_is_not_put_down_to_hosts_that_vary(width, host):
    history = noisy(60, width) * np.tile([1, 0.85, 1.15, 1, 1.15, 0.85], 10)[:, None]
    history[-1] = 1
    head = host * noisy(1, width, seed=1)[0]
    assert comparison(history, 1.5 * head).status != "clean"
    assert host > 1 or comparison(history, head).status == "clean"


def test_a_fast_host_is_known_by_its_signature_when_a_slowdown_cancels_it():
    fast = np.linspace(0.55, 0.8, 30)
    history = noisy(60, 30) * np.where(np.arange(60)[:, None] % 4 == 1, fast, 1)
    head = fast * noisy(1, 30, seed=1)[0]
    assert comparison(history, head).status == "clean"
    assert comparison(history, 1.5 * head).status != "clean"


def test_a_known_slower_kind_of_host_is_no_doubt():
    history = noisy(30, 6) * np.tile([[2], [1]], (15, 1))
    assert comparison(history, np.full(6, 2), hosts=[EPYC, XEON] * 15, head_hosts=[EPYC]).status == "clean"


@pytest.mark.parametrize(("runs", "noise"), [(25, 0.005), (25, 0.03), (8, 0.03)])
@pytest.mark.parametrize("streams", [1, 20])
def test_suspects_have_a_budget_for_the_whole_comparison(runs, noise, streams):
    values = (noisy(runs + 1, 10_000 // streams, noise, seed) for seed in range(streams))
    judgement = judge([evidence(one[:-1], one[-1], testbed=str(at)) for at, one in enumerate(values)], Policy())
    assert Comparison.of("base", "head", judgement.rows, doubts=judgement.doubts).status == "clean"
