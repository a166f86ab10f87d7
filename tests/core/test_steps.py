import itertools

import numpy as np
import pytest

from paceline.stats.steps import Change, find_changes

pytestmark = pytest.mark.filterwarnings("error")
SEEDS = range(4)


def noise(seed, commits, series, own=0.01, shared=0.0):
    """Logarithms of values."""
    rng = np.random.default_rng(seed)
    return rng.normal(0, own, (commits, series)) + rng.normal(0, shared, (commits, 1))


def two_hosts(seed, commits, series, slow_share=0.3):
    rng = np.random.default_rng(seed + 100)
    return noise(seed, commits, series) + (rng.random(commits) < slow_share)[:, None] * rng.uniform(0.15, 0.35, series)


def ramp(commits, previous, at):
    return np.clip((np.arange(commits) - previous) / (at - previous), 0, 1)[:, None]


def eventful(seed):
    logs = two_hosts(seed, 90, 12)
    logs[30:, :3] += 0.2
    logs[60:, 2:5] -= 0.1
    logs[:, 6:7] += 0.3 * ramp(90, 20, 70)
    logs[np.random.default_rng(seed).random(logs.shape) < 0.05] = np.nan
    return np.exp(logs)


def column(*values):
    return np.array(values, float)[:, None]


def steps(values, **options):
    changes = find_changes(values, **options)
    assert {change.kind for change in changes} <= {"step"}
    return [(change.column, change.at) for change in changes]


def places(changes):
    return [(change.column, change.previous, change.at, change.kind) for change in changes]


def test_a_step_has_its_first_commit_its_levels_and_a_confidence():
    values = 2e-6 * np.exp(noise(0, 40, 3))
    values[25:, 1] *= 1.3
    [change] = find_changes(values)
    assert places([change]) == [(1, 24, 25, "step")]
    assert (change.before, change.after) == pytest.approx((2e-6, 2.6e-6), rel=0.01)
    assert change.change == pytest.approx(0.3, abs=0.02)
    assert 0.95 < change.confidence <= 1


def test_a_step_near_the_noise_has_less_confidence():
    logs = noise(1, 100, 2, own=0.05)
    logs[50:] += [0.07, 0.5]
    faint, clear = find_changes(np.exp(logs))
    assert 0 < faint.confidence < clear.confidence


@pytest.mark.parametrize("seed", SEEDS)
def test_streaks_at_a_level_that_the_series_keeps_visiting_are_no_steps(seed):
    logs = noise(seed, 120, 2)
    for first, length in ((15, 3), (48, 6), (90, 5)):
        logs[first : first + length] += 0.6
    logs[70:, 1] -= 0.2
    assert steps(np.exp(logs)) == [(1, 70)]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_level_that_was_visited_before_is_a_step_once_it_has_lasted(seed):
    logs = noise(seed, 100, 1)
    logs[30:33] += 0.6
    logs[90:] += 0.6
    assert steps(np.exp(logs[:94])) == []
    assert steps(np.exp(logs)) == [(0, 90)]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_regression_that_was_reverted_after_a_few_commits_is_two_steps(seed):
    logs = noise(seed, 100, 1)
    logs[50:55] += 0.6
    assert steps(np.exp(logs)) == [(0, 50), (0, 55)]


def test_a_step_within_a_gap_spans_the_gap():
    values = np.exp(noise(0, 40, 2))
    values[20:, 0] *= 1.3
    values[17:24, 0] = np.nan
    values[5:8] = np.nan
    assert places(find_changes(values)) == [(0, 16, 24, "step")]


@pytest.mark.parametrize("series", [1, 3, 20])
@pytest.mark.parametrize("points", [1, 2, 3])
def test_the_newest_points_are_a_step_from_the_third(series, points):
    logs = noise(0, 50, series, shared=0.01)
    logs[-points:] += 0.3
    assert steps(np.exp(logs)) == [(j, 47) for j in range(series) if points == 3]


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("row", [0, 1, 15, 28, 29])
def test_a_spike_is_no_step(row, exact):
    values = np.exp(noise(0, 30, 4, own=0 if exact else 0.01))
    values[row] *= 5
    assert steps(values, exact=exact) == []


def test_a_step_that_is_soon_reverted_is_two_steps():
    values = np.exp(noise(0, 100, 1))
    values[50:54] *= 1.3
    assert steps(values) == [(0, 50), (0, 54)]


@pytest.mark.parametrize("seed", SEEDS)
def test_ten_commits_show_a_large_slowdown(seed):
    logs = noise(seed, 10, 8, own=0.04, shared=0.02)
    logs[6:, :3] += 0.5
    assert steps(np.exp(logs)) == [(0, 6), (1, 6), (2, 6)]


def test_noise_is_rarely_a_change_even_where_series_outnumber_commits():
    shapes = itertools.product((10, 20, 40, 120), (0, 0.05))
    found = [find_changes(np.exp(noise(0, commits, 100, 0.05, shared))) for commits, shared in shapes]
    assert sum(map(len, found)) <= 5


@pytest.mark.parametrize("seed", SEEDS)
def test_a_small_step_shows_through_larger_shared_noise_and_stays_in_its_series(seed):
    logs = noise(seed, 100, 10, own=0.005, shared=0.08)
    logs[60:, 0] += 0.04
    assert steps(np.exp(logs)) == [(0, 60)]
    assert steps(np.exp(logs[:, :1])) == []


@pytest.mark.parametrize(("stepping", "series"), [(2, 2), (3, 3), (30, 30), (9, 10)])
def test_a_step_that_most_or_all_series_take_is_not_taken_for_shared_noise(stepping, series):
    logs = noise(0, 80, series, own=0.005, shared=0.03)
    logs[40:, :stepping] += 0.2
    assert steps(np.exp(logs)) == [(j, 40) for j in range(stepping)]


@pytest.mark.parametrize("series", [1, 3, 20])
def test_two_kinds_of_host_are_no_change_and_hide_no_large_step(series):
    logs = two_hosts(0, 120, series)
    assert steps(np.exp(logs)) == []
    logs[70:, 0] += 0.8
    assert steps(np.exp(logs)) == [(0, 70)]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_kind_of_host_becoming_the_commonest_is_no_change(seed):
    assert steps(np.exp(two_hosts(seed, 160, 10, slow_share=np.repeat([0.2, 0.8], 80)))) == []


def test_series_that_come_and_go_move_no_other():
    logs = noise(0, 150, 24, shared=0.05)
    logs[np.random.default_rng(0).random(logs.shape) < 0.3 * (np.arange(24) > 0)] = np.nan
    logs[:90, 8:16] = logs[50:, 16:] = np.nan
    logs[70:, 0] += 0.15
    assert steps(np.exp(logs)) == [(0, 70)]


def test_an_exact_series_needs_two_points_a_side_and_keeps_its_numbers():
    [change] = find_changes(column(1000, 1000, 1030, 1030), exact=True)
    assert (change.at, change.before, change.after) == (2, 1000, 1030)


def test_each_series_has_its_own_floor():
    values = np.repeat([[1e6] * 3, [1e6 + 1, 1.01e6, 1.01e6]], 5, axis=0)
    assert steps(values, exact=[True, True, True], floor=[0, 0.02, 0.005]) == [(0, 5), (2, 5)]


@pytest.mark.parametrize(("before", "after", "relative"), [(0, 4, None), (4, 0, -1), (-8, -4, -0.5), (-2, 2, -2)])
@pytest.mark.parametrize("exact", [False, True])
def test_zero_and_negative_numbers_are_values(before, after, relative, exact):
    [change] = find_changes(column(*[before] * 8, *[after] * 8), exact=exact)
    assert (change.at, change.before, change.after, change.change) == (8, before, after, relative)


@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (5, 0), (1, 2), (30, 2)])
@pytest.mark.parametrize("value", [np.nan, np.inf, 0.0, 3.0])
def test_empty_and_constant_histories_have_no_changes(shape, value):
    assert find_changes(np.full(shape, value)) == []


@pytest.mark.parametrize(("previous", "at", "own"), [(30, 90, 0.005), (50, 70, 0.01), (55, 63, 0.01), (80, 119, 0.01)])
def test_a_slope_is_one_drift(previous, at, own):
    [drift] = find_changes(np.exp(noise(0, 120, 1, own)) * (1 + 0.3 * ramp(120, previous, at)))
    assert drift.kind == "drift"
    assert (drift.previous, drift.at) == pytest.approx((previous, at), abs=4)
    assert drift.change == pytest.approx(0.3, abs=0.03)


def test_a_slope_that_all_series_share_is_one_drift_in_each():
    changes = find_changes(np.exp(noise(0, 120, 10, shared=0.01) + 0.3 * ramp(120, 30, 90)))
    assert [(change.column, change.kind) for change in changes] == [(j, "drift") for j in range(10)]


def test_a_step_after_a_slope_stays_a_step():
    logs = noise(0, 120, 1) + 0.15 * ramp(120, 10, 70)
    logs[95:] += 0.2
    drift, step = find_changes(np.exp(logs))
    assert (drift.kind, step.kind, step.at) == ("drift", "step", 95)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_staircase_is_no_drift(seed):
    logs = noise(seed, 100, 1) + 0.06 * np.clip(np.arange(100) // 12 - 2, 0, 4)[:, None]
    assert steps(np.exp(logs)) == [(0, 36), (0, 48), (0, 60), (0, 72)]


def test_steps_under_the_floor_add_up_to_a_drift():
    assert find_changes(column(*np.repeat([1000, 1010, 1020, 1030, 1040], 10)), exact=True) == [
        Change(0, pytest.approx(44, abs=4), pytest.approx(5, abs=4), 1000, 1040, pytest.approx(1), "drift")
    ]


@pytest.mark.parametrize("seed", SEEDS)
def test_units_and_direction_change_nothing(seed):
    values = eventful(seed)
    changes = find_changes(values)
    scaled = find_changes(values * np.logspace(-9, 9, 12))
    inverted = find_changes(values ** np.resize([-1, 1], 12))
    assert len(changes) >= 7
    assert places(scaled) == places(inverted) == places(changes)
    assert [c.change for c in scaled] == pytest.approx([c.change for c in changes])
    assert [c.confidence for c in inverted] == pytest.approx([c.confidence for c in changes])


@pytest.mark.parametrize("series", [12, 400])
def test_the_order_of_columns_does_not_matter(series):
    logs = two_hosts(0, 40, series)
    logs[20:, ::6] += 0.1
    order = np.random.default_rng(0).permutation(series)
    shuffled = sorted((order[c.column], c.at, c.confidence) for c in find_changes(np.exp(logs[:, order])))
    assert shuffled == [(c.column, c.at, c.confidence) for c in find_changes(np.exp(logs))] != []


def test_a_step_stays_put_as_the_window_moves():
    logs = two_hosts(0, 140, 10)
    logs[70:, 0] += 0.2
    for end in range(74, 135, 6):
        assert steps(np.exp(logs[end - 70 : end])) == [(0, 140 - end)]


@pytest.mark.parametrize("seed", range(20))
def test_any_numbers_give_well_formed_changes(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(4, 60), rng.integers(1, 12)
    levels = np.cumsum(rng.normal(0, 3, shape) * (rng.random(shape) < 0.15), axis=0)
    values = np.round(levels + rng.normal(0, rng.choice([0, 0.1, 1], shape[1]), shape), rng.integers(0, 3))
    values = np.where(rng.random(shape[1]) < 0.5, np.exp(values), values) * 10.0 ** rng.integers(-200, 200, shape[1])
    values[rng.random(shape) < rng.choice([0, 0.5])] = np.nan
    given = values.copy()
    changes = find_changes(values, exact=rng.random(shape[1]) < 0.3, floor=rng.choice([0, 0.02, 0.5], shape[1]))
    np.testing.assert_array_equal(values, given)
    assert len({(c.column, c.at) for c in changes}) == len(changes)
    for c in changes:
        assert c.previous < c.at
        assert np.isfinite([c.before, c.after, *values[[c.previous, c.at], c.column]]).all()
        assert 0 <= c.confidence <= 1
        assert c.before != c.after
