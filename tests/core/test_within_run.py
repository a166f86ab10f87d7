import math
import random

import pytest

from paceline.stats.within_run import difference
from paceline.wire import Result


def result(*levels, **fields):
    """One process for each level, whose samples agree closely."""
    samples = [level * (1 + step / 1000) for level in levels for step in range(-2, 3)]
    return Result(name="a", samples=samples, processes=[n for n in range(len(levels)) for _ in range(5)], **fields)


def judged(one, reference, history=()):
    return difference(one, reference, history, floor=0.05, ratios=50)


@pytest.mark.parametrize(("level", "outcome"), [(1.0, "unclear"), (1.5, "unclear"), (2.5, "worse"), (0.3, "better")])
def test_one_process_tells_only_a_large_ratio_however_well_its_samples_agree(level, outcome):
    found = judged(result(level), result(1))
    assert (found.outcome, found.basis) == (outcome, "prior")
    assert found.interval == pytest.approx((level / 1.35 - 1, level * 1.35 - 1), abs=0.01)


def test_a_host_whose_speed_wandered_needs_a_larger_one():
    wandered = Result(name="a", samples=[1.1, 1.2, *[3.0] * 8])
    assert judged(wandered, result(1)).outcome == "unclear"
    assert judged(wandered, result(0.5)).outcome == "worse"


def test_what_has_no_interval_is_never_called_worse_unless_it_is_exact():
    lone = Result(name="a", samples=[10])
    assert judged(lone, result(1)) == ("unclear", "none", 0, None)
    assert judged(result(1), result(0)) == ("unclear", "none", 0, None)
    size, none = (Result(name="a", unit="B", samples=[value]) for value in (64, 0))
    assert [judged(one, none)[:2] for one in (size, none)] == [("worse", "exact"), ("same", "exact")]


def test_rounds_cancel_what_they_share_and_respect_the_direction():
    hosts = [1, 1.4, 0.8, 1.1, 2, 0.9]
    assert judged(result(*(1.1 * host for host in hosts)), result(*hosts))[:3] == ("worse", "rounds", 6)
    assert judged(result(*(1.01 * host for host in hosts)), result(*hosts)).outcome == "same"
    assert (
        judged(result(*(1.1 * host for host in hosts), unit="ops/s"), result(*hosts, unit="ops/s")).outcome == "better"
    )


def test_rounds_that_agree_do_not_outvote_a_ratio_that_differs_between_hosts():
    history = [(0.8 if run % 2 else 1.2, 1) for run in range(20)]
    assert judged(result(*[1.2] * 6), result(*[1] * 6), history)[:3] == ("unclear", "history", 20)


def test_one_process_that_leaves_trunks_ratio_may_be_an_outlier_until_something_bears_it_out():
    steady, stepped = [(1 + run % 2 / 100, 1.005) for run in range(30)], [(1.5, 1)] * 3
    assert judged(result(1.5), result(1), steady).outcome == "unclear"
    assert judged(result(1.5), result(1), steady + stepped).outcome == "worse"
    assert judged(result(*[1.5] * 5), result(*[1] * 5), steady).outcome == "worse"
    assert judged(result(3), result(1), steady).outcome == "worse"


@pytest.mark.parametrize("basis", ["rounds", "history"])
def test_intervals_cover_the_truth_and_equal_results_are_not_told_apart(basis):
    noise = random.Random(0)

    def levels(count):
        return [math.exp(noise.gauss(0, 0.1)) for _ in range(count)]

    rounds, runs = (5, 0) if basis == "rounds" else (1, 12)
    found = [
        judged(result(*levels(rounds)), result(*levels(rounds)), list(zip(levels(runs), levels(runs), strict=True)))
        for _ in range(1000)
    ]
    assert {one.basis for one in found} == {basis}
    assert 925 <= sum(one.interval[0] <= 0 <= one.interval[1] for one in found) <= 975
    assert sum(one.outcome in ("worse", "better") for one in found) <= 2
