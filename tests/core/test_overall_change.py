"""A suite's overall change between two commits."""

import numpy as np
import pytest

from paceline.stats.overall import Move, OverallChange, overall_change


def history(commits=80, width=12, host=0.0, own=0.005, seed=0):
    random = np.random.default_rng(seed)
    return np.exp(random.normal(0, host, (commits, 1)) + random.normal(0, own, (commits, width)))


def holds(found, change):
    return found.interval[0] <= change <= found.interval[1]


def test_a_step_in_some_series_counts_by_their_share_and_only_within_the_range():
    values = history()
    values[40:, :3] *= 1.5
    found = overall_change(values, 20, 60)
    assert (found.direction, found.series_count) == ("higher", 12)
    assert found.change == pytest.approx(1.5**0.25 - 1, abs=0.003)
    assert found.high - found.low < 0.01
    assert (-found).direction == "lower"
    assert overall_change(values, 39, 40).direction == "higher"
    assert [overall_change(values, *ends).direction for ends in ((20, 39), (40, 60))] == ["unclear"] * 2
    assert overall_change(values, 40, 40).interval == (0, 0)


def test_more_series_on_the_same_noisy_hosts_do_not_narrow_the_interval():
    few, many = (overall_change(history(width=width, host=0.2), 20, 60, []) for width in (2, 200))
    assert many.high - many.low == pytest.approx(few.high - few.low, rel=0.05)
    assert many.high - many.low > 0.25


def test_the_interval_covers_no_change_about_as_often_as_it_says():
    found = [overall_change(history(host=0.1, seed=seed), 20, 60, []) for seed in range(200)]
    assert 0.93 <= np.mean([holds(each, 0) for each in found]) < 1
    assert {each.direction for each in found} == {"unclear"}


@pytest.mark.parametrize("columns", [slice(None), slice(1)])
def test_a_slow_last_run_is_no_change_and_is_not_ruled_out(columns):
    values = history()
    values[-1, columns] *= 1.6
    found = overall_change(values, 20, 79)
    assert found.direction == "unclear"
    assert holds(found, 0)
    assert holds(found, np.exp(np.log(values[-1]).mean()) - 1)


def test_a_step_that_may_lie_outside_is_covered_either_way():
    values = history(width=1)
    values[40:] *= 2
    for ends in ((39.5, 60), (20, 39.5)):
        found = overall_change(values, *ends)
        assert found.direction == "unclear"
        assert holds(found, 0.002)
        assert holds(found, 1)


def test_a_drift_counts_by_the_part_that_is_within_the_range():
    values = history(width=1) * 2 ** np.clip((np.arange(80)[:, None] - 20) / 40, 0, 1)
    assert holds(overall_change(values, 10, 40, [Move(0, 20, 60, 2, is_drift=True)]), 2**0.5 - 1)


def test_a_move_that_does_not_count_is_taken_out():
    values = history(width=2)
    values[40:, 0] *= 3
    assert abs(overall_change(values, 20, 60, [Move(0, 39, 40, 3, counts=False)]).change) < 0.01


def test_a_rate_counts_inverted_and_series_with_no_ratio_are_left_out():
    values = history(width=4)
    values[40:, :2] *= [2, 0.5]
    values[:, 2], values[:50, 3] = 0, np.nan
    found = overall_change(values, 20, 60, signs=[1, -1, 1, 1])
    assert (found.series_count, found.change) == (2, pytest.approx(1, abs=0.02))


def test_a_thin_history_tells_nothing_unless_it_is_exact():
    values = np.array([[100.0, 50], [121, 50]])
    assert overall_change(values, 0, 1) is None
    found = overall_change(values, 0, 1, exact=True)
    assert (found.direction, found.interval) == ("higher", pytest.approx((0.1, 0.1)))


def test_the_middle_of_a_long_range_may_be_left_out():
    values, rows = history(commits=400), np.r_[:60, 340:400]
    values[200:, 0] *= 2
    found = overall_change(values[rows], 30, 370, [Move(0, 199, 200, 2)], rows=rows)
    assert (found.direction, found.change) == ("higher", pytest.approx(2 ** (1 / 12) - 1, abs=0.003))


def test_a_small_step_does_not_vouch_for_a_large_shift_that_is_barely_significant():
    assert OverallChange(0.17, 0.005, 0.33, 0.03, 23).direction == "unclear"
    assert OverallChange(-0.17, -0.33, -0.005, -0.03, 23).direction == "unclear"
    assert OverallChange(0.17, 0.005, 0.33, 0.12, 23).direction == "higher"
