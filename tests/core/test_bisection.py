import math
import random

import pytest

from paceline.stats.bisection import Probe, decide

SIZE = math.log(1.1)


def bisect(last, culprit, noise, seed, broken=(), lies=(), size=SIZE):
    """The conclusion and the number of measurements. The measurements numbered in `lies` say the opposite."""
    rng, probes, seen, count = random.Random(seed), [], set(), 0
    while (step := decide(last, SIZE, probes, seen, count < 30)).state == "measure":
        if bad := {step.base, step.head} & set(broken):
            seen |= bad
        else:
            crosses = (step.base < culprit <= step.head) != (count in lies)
            probes.append(Probe(step.base, step.head, [rng.gauss(size * crosses, noise) for _ in range(4)]))
        count += 1
    return step, count


def test_every_position_is_found_in_about_as_many_measurements_as_plain_bisection_takes():
    outcomes = [bisect(33, culprit, 0.01, culprit) for culprit in range(1, 34)]
    assert [step for step, _ in outcomes] == [("found", culprit - 1, culprit) for culprit in range(1, 34)]
    assert max(count for _, count in outcomes) <= 8


def test_noise_of_a_third_of_the_step_costs_measurements_and_not_the_answer():
    steps = [bisect(33, seed % 33 + 1, SIZE / 3, seed)[0] for seed in range(40)]
    assert sum(step == ("found", seed % 33, seed % 33 + 1) for seed, step in enumerate(steps)) >= 38


@pytest.mark.parametrize("lie", range(1, 6))
def test_one_measurement_that_misleads_is_recovered_from(lie):
    assert bisect(33, 21, 0.01, 0, lies=[lie])[0] == ("found", 20, 21)


def test_a_long_stretch_of_broken_commits_is_stepped_around():
    step, count = bisect(200, 30, 0.01, 0, broken=range(60, 140))
    assert (step, count < 16) == (("found", 29, 30), True)


def test_no_commit_is_blamed_where_there_is_no_step():
    assert {bisect(33, 5, 0.02, seed, size=0)[0].state for seed in range(30)} <= {"not-reproduced", "unsettled"}


def test_nothing_is_concluded_when_an_end_does_not_build():
    assert bisect(33, 5, 0.01, 0, broken=[0])[0] == ("unsettled", 0, 33)
