"""Steady is not precise: noise includes the ticks of a number, and the levels that a series keeps returning to."""

import numpy as np
import pytest

from paceline.policy import Policy
from paceline.verdicts import compare_files
from paceline.wire import ResultFile
from tests.support.evidence import comparison, noisy, rows, verdicts


def in_ticks(usual, once):
    history = np.full((30, 1), float(usual))
    history[11] = once
    return history


@pytest.mark.parametrize("tick", [1e-9, 41.667e-9, 1e-6, 0.015625, 0.1, 1, 4096])
@pytest.mark.parametrize("usual", [2, 7, 20])
def test_a_move_of_one_tick_is_no_change_and_a_move_of_many_is(tick, usual):
    history = in_ticks(usual, usual + 1) * tick
    [row] = rows(history, [(usual + 1) * tick])
    assert (row.verdict, row.noise) == ("unchanged", pytest.approx(np.log1p(1 / usual)))
    assert "rounding" in row.reason
    assert verdicts(history, [(usual - 1) * tick]) == ["unchanged"]
    assert verdicts(history, [3 * usual * tick]) == ["regression"]


@pytest.mark.parametrize("unit", [1e-9, 1e-6, 1e-3])
def test_whole_units_are_ticks_though_trunk_never_moved(unit):
    history = np.full((30, 1), 2 * unit)
    assert verdicts(history, [3 * unit]) == ["unchanged"]
    assert verdicts(history, [3.07 * unit]) == verdicts(history, [4 * unit]) == ["regression"]


def test_one_tick_that_doubles_a_time_is_a_suspect():
    assert verdicts(in_ticks(1, 2) * 1e-9, [2e-9]) == ["suspect"]


def test_a_rate_has_the_ticks_of_its_time():
    assert verdicts(1e9 / in_ticks(6, 7), [1e9 / 7], unit="ops/s", better="higher") == ["unchanged"]


def test_one_coarse_row_leaves_a_suite_clean():
    history = np.hstack([in_ticks(2, 3) * 1e-9, noisy(30, 5)])
    assert comparison(history, [3e-9, 1, 1, 1, 1, 1]).status == "clean"


def test_exact_counts_have_no_ticks():
    assert verdicts(np.full((30, 1), 2), [3], unit="allocations", exact=True) == ["regression"]


@pytest.mark.parametrize(("spread", "verdict"), [(0, "unchanged"), (0.01, "suspect")])
def test_samples_show_that_a_round_median_is_no_tick(spread, verdict):
    base, head = (
        ResultFile(results=[{"name": "add", "unit": "ms", "samples": [value - spread, value, value + spread]}])
        for value in (4, 5)
    )
    assert compare_files(base, head, Policy()).rows[0].verdict == verdict


def flipping(stay, trips, since, width=1, flipped=1, high=4.5):
    history = 4e-3 * noisy(2 * stay * trips + since, width, 0.004)
    at = np.arange(len(history))
    history[(at // stay % 2 == 1) & (at < 2 * stay * trips), :flipped] *= high / 4
    return history


@pytest.mark.parametrize("stay", [2, 4, 7])
@pytest.mark.parametrize("since", [1, 2, 3, 4, 9])
@pytest.mark.parametrize(("width", "flipped"), [(1, 1), (8, 1), (8, 8)])
def test_a_level_that_trunk_keeps_returning_to_is_flaky(stay, since, width, flipped):
    history = flipping(stay, 3, since, width, flipped)
    head = np.where(np.arange(width) < flipped, 4.5e-3, 4.001e-3)
    found = comparison(history, head)
    assert found.status == "clean"
    assert found.rows[0].verdict == "flaky" or stay < 4 or flipped > 1  # What moves every series may be the host.
    assert verdicts(history, 2 * head)[0] == "regression"


def test_a_level_that_trunk_visited_once_is_not_flaky():
    assert verdicts(flipping(8, 1, 8), [4.5e-3]) == ["regression"]


def test_an_exact_metric_can_flip_too():
    history = np.repeat([400, 450] * 3 + [400], 4)[:, None]
    assert verdicts(history, [450], unit="B", exact=True) == ["flaky"]
    assert verdicts(history, [425], unit="B", exact=True) == ["regression"]


@pytest.mark.parametrize("base", [1, 5])
def test_a_series_that_jumps_between_far_levels_is_neither_blind_nor_alarming(base):
    history = noisy(40, 6)
    history[:, 0] *= [*np.random.default_rng(0).choice([1, 5], 39), base]

    def judged(head):
        found = comparison(history, [head, 1, 1, 1, 1, 1])
        return found.rows[0].verdict, found.status

    assert judged(1) == ("unchanged", "clean")
    assert judged(2)[1] == "inconclusive"
    assert judged(5) == (("unchanged", "clean") if base == 5 else ("flaky", "inconclusive"))
    assert judged(7.5)[0] == "regression"
