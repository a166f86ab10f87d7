"""Trunk excuses a slowdown only while it is slow itself, and a level that it has left is no reference."""

import numpy as np
import pytest

from paceline.policy import Policy
from paceline.verdicts import judge
from tests.support.evidence import comparison, evidence, noisy, rows, verdicts

GAP = np.nan


@pytest.mark.parametrize("slow", [1, 2, 3, 4, 6, 12])
@pytest.mark.parametrize("since", [1, 2, 3, 5])
@pytest.mark.parametrize(("width", "slowed"), [(1, 1), (10, 1), (10, 10)])
def test_bringing_back_what_trunk_reverted_is_flagged(slow, since, width, slowed):
    runs = noisy(21 + slow + since, width)
    runs[20 : 20 + slow, :slowed] *= 2
    assert comparison(runs[:-1], runs[-1]).status == "clean"
    runs[-1, :slowed] *= 2
    assert set(verdicts(runs[:-1], runs[-1])[:slowed]) <= {"suspect", "regression"}


@pytest.mark.parametrize(
    ("later", "verdict"),
    [
        ([1, 3, 3, 3], "trunk"),
        ([3, 3, 3, 1, 1, 1, 1, 1], "regression"),
        ([3] * 20 + [1], "regression"),
        ([3, 3, 3, 1, 3], "trunk"),
        ([3, 3, 3, 1.8], "regression"),
        ([3, 3, 3, 9], "trunk"),
        ([3, 3, 3, 1, 9], "regression"),
        ([3, GAP, GAP], "trunk"),
        ([3] + [GAP] * 12, "suspect"),
        ([3] + [GAP] * 12 + [1] + [GAP] * 12, "regression"),
    ],
)
@pytest.mark.parametrize("exact", [False, True])
def test_only_trunks_present_level_excuses(later, verdict, exact):
    history = np.ones((30, 1)) if exact else noisy(30, 1)
    assert verdicts(history, [3], later=later, exact=exact) == [verdict]


def test_trunk_does_not_excuse_what_the_head_adds_to_a_large_step():
    assert verdicts(noisy(30, 1), [15], later=[10]) == ["regression"]


def measured_rarely(every, since):
    history = noisy(5 * every + since + 1, 3)
    history[np.arange(len(history)) % every > 0, 0] = GAP
    history[5 * every + 1 :, 0] = GAP
    return history


def test_a_series_that_trunk_measures_rarely_is_compared_with_its_newest_value():
    history = measured_rarely(every=15, since=14)
    assert verdicts(history, [3, 1, 1])[0] == "suspect"
    assert comparison(history, [1, 1, 1]).status == "clean"


def test_a_value_from_before_trunk_stopped_measuring_clears_nothing():
    history = measured_rarely(every=2, since=30)
    assert verdicts(history, [3, 1, 1])[0] == "suspect"
    found = comparison(history, [1, 1, 1])
    assert (found.status, found.rows[0].unresolved, found.rows[0].doubt) == ("inconclusive", True, "no baseline")
    assert [row.name for row in rows(history, [GAP, 1, 1])] == ["s1", "s2"]


def test_a_value_of_another_definition_does_not_stand_in():
    edited = evidence(measured_rarely(every=15, since=14), [3, 1, 1])
    edited.history.definitions[:-1, 0], edited.head.definitions[:, 0] = 7, 8
    assert judge([edited], Policy()).rows[0].verdict == "added"
