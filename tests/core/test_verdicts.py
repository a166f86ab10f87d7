"""Unpaired verdicts, on histories whose right answer is plain."""

import numpy as np
import pytest

from paceline.policy import Policy
from paceline.verdicts import judge
from paceline.wire import Identity
from tests.support.evidence import FAILED, evidence, noisy, rows, verdicts

GAP = np.nan
XEON, EPYC = ("Xeon", None, None), ("EPYC", None, None)


def slowed(width, factor, seed=99, noise=0.01):
    head = noisy(1, width, noise, seed)[0]
    head[0] *= factor
    return head


def on_varied_hosts(runs=60, width=30, spread=0.05):
    return noisy(runs, width) * noisy(runs, 1, spread, seed=1)


@pytest.mark.parametrize("width", [1, 2, 3, 5, 40])
@pytest.mark.parametrize("runs", [20, 30])
def test_ten_percent_on_a_quiet_trunk_is_a_regression_and_one_percent_is_not(runs, width):
    history = noisy(runs, width)
    assert verdicts(history, slowed(width, 1.1)) == ["regression"] + ["unchanged"] * (width - 1)
    assert verdicts(history, slowed(width, 1.01)) == ["unchanged"] * width
    assert verdicts(history, slowed(width, 0.9))[0] == "improvement"
    assert verdicts(history, 1.1 * slowed(width, 1)) == ["regression"] * width


def test_a_row_says_what_was_measured_and_how_sure_it_is():
    history = noisy(30, 1, 0.006)
    [row] = rows(history, [1.2 * history[-1, 0]])
    assert (row.base, row.change) == (history[-1, 0], pytest.approx(0.2))
    assert 0.15 < row.interval[0] < 0.2 < row.interval[1] < 0.25
    assert 0.02 <= row.detectable < 0.06
    assert row.noise == pytest.approx(0.006, rel=0.3)
    assert row.reason == f"20% slower; on trunk this benchmark varies by {row.noise:.1%}"


def test_each_series_is_held_to_its_own_noise():
    history = np.hstack([noisy(30, 1, 0.01), noisy(30, 5, 0.15)])
    assert verdicts(history, [1.2, 1.1, 1, 1, 1, 1])[:2] == ["regression", "unchanged"]


def test_direction_belongs_to_the_metric():
    assert verdicts(noisy(30, 3), [0.8, 1.2, 0], unit="ops/s", better="higher") == [
        "regression",
        "improvement",
        "regression",
    ]


def test_a_constant_history_still_alerts():
    assert verdicts(np.ones((20, 2)), [1.05, 1.01]) == ["regression", "unchanged"]


def test_zero_and_negative_values_are_values():
    history = np.column_stack([np.zeros(20), np.zeros(20), -10 * noisy(20, 1), noisy(20, 1)])
    found = rows(history, [3, 0, -5, 0], unit="points")
    assert [row.verdict for row in found] == ["regression", "unchanged", "regression", "improvement"]
    assert found[0].change is None
    assert found[2].interval[0] < found[2].change < found[2].interval[1]


def test_spikes_gaps_and_earlier_steps_do_not_blind_a_series():
    history = noisy(40, 3)
    history[30, 0] *= 3
    history[5:35:3, 1] = GAP
    history[:25, 2] *= 2
    for column in range(3):
        assert verdicts(history, np.roll(slowed(3, 1.2), column))[column] == "regression"


def test_a_move_that_trunk_makes_with_no_cause_is_flaky():
    history = noisy(40, 1)
    history[3:36:8] *= 1.5
    assert verdicts(history, [1.5]) == ["flaky"]
    assert verdicts(history, [6]) == ["regression"]


@pytest.mark.parametrize("age", [1, 2, 3, 4, 8])
@pytest.mark.parametrize("step", [1.3, 0.7])
@pytest.mark.parametrize("width", [1, 10])
def test_after_a_step_on_trunk_the_new_level_counts(age, step, width):
    history = noisy(30, width)
    history[-age:, 0] *= step
    assert verdicts(history, slowed(width, step))[0] == "unchanged"
    may_be_outlier = age == 1 and step < 1  # One fast run may be luck.
    assert verdicts(history, slowed(width, step * 1.2))[0] == ("suspect" if may_be_outlier else "regression")


def test_later_runs_confirm_a_step_at_the_base():
    history = noisy(30, 1)
    history[-1] *= 0.7
    assert verdicts(history, [1], later=[[0.7]]) == ["regression"]


def test_a_spike_at_the_base_is_no_improvement():
    history = noisy(30, 1)
    history[-1] *= 1.5
    assert verdicts(history, [1]) == ["unchanged"]


def test_a_step_that_trunk_took_too_is_trunks():
    later = [[1, 1, 1], [1.3, 1.3, 1]]
    assert verdicts(noisy(30, 3), [1.3, 2, 1.3], later=later) == ["trunk", "regression", "regression"]


def test_a_stacked_pull_request_is_judged_against_the_one_below():
    below = [1.5, 1.5, 0.7]
    assert verdicts(noisy(30, 3), [1.5, 1.8, 1], base=below) == ["unchanged", "regression", "regression"]


def test_an_older_baseline_caps_a_move_at_suspect():
    assert verdicts(noisy(30, 1), [2], base_is_exact=False) == ["suspect"]
    assert verdicts(np.vstack([noisy(30, 1), [GAP]]), [2]) == ["suspect"]


def test_running_again_does_not_clear_a_regression():
    history = noisy(30, 1)
    assert verdicts(history, [[1.3], [1]]) == verdicts(history, [[1.3], [1], [1]]) == ["regression"]
    assert verdicts(history, [[1.15]] + [[1]] * 20) == ["suspect"]


def test_repeats_add_evidence():
    history = noisy(30, 1, 0.02)
    assert rows(history, [[1]] * 4)[0].detectable < 0.7 * rows(history, [1])[0].detectable


def test_a_slow_host_is_taken_out_and_mentioned():
    judgement = judge([evidence(on_varied_hosts(), 1.08 * slowed(30, 1.12))], Policy())
    assert [row.verdict for row in judgement.rows] == ["regression"] + ["unchanged"] * 29
    assert "hosts also do" in judgement.notes[0]


@pytest.mark.parametrize(("shift", "verdict"), [(1.05, "unchanged"), (1.17, "suspect"), (1.6, "regression")])
def test_a_run_wide_shift_is_judged_by_what_hosts_do(shift, verdict):
    assert set(verdicts(on_varied_hosts(), shift * slowed(30, 1))) == {verdict}


def test_slowing_most_series_does_not_improve_the_rest():
    head = slowed(30, 1) * np.repeat([1.5, 1], [18, 12])
    assert verdicts(on_varied_hosts(), head) == ["regression"] * 18 + ["unchanged"] * 12


def test_each_shard_has_its_own_host():
    history = np.hstack([noisy(60, 20, seed=seed) * noisy(60, 1, 0.05, seed + 5) for seed in (1, 2)])
    head = np.full((2, 40), GAP)
    head[0, :20], head[1, 20:] = 0.95 * slowed(20, 1.25), 1.07 * slowed(20, 1)
    assert verdicts(history, head) == ["regression"] + ["unchanged"] * 39


def test_a_host_with_no_history_is_the_environment():
    [row] = rows(noisy(30, 1), [2], hosts=[XEON] * 30, head_hosts=[EPYC])
    assert row.verdict == "environment"
    assert "the CPU is EPYC, not Xeon" in row.reason


def test_a_fact_that_one_side_lacks_is_no_change_of_host():
    assert verdicts(noisy(30, 1), [2], hosts=[XEON] * 30) == ["regression"]
    assert verdicts(noisy(30, 1), [2], head_hosts=[XEON]) == ["regression"]


@pytest.mark.parametrize(("host", "level"), [(XEON, 1), (EPYC, 1.5)])
def test_a_known_kind_of_host_is_judged_by_its_own_level(host, level):
    history = noisy(30, 2) * np.tile([[1], [1.5]], (15, 1))
    found = verdicts(history, [level, 1.2 * level], hosts=[XEON, EPYC] * 15, head_hosts=[host])
    assert found == ["unchanged", "regression"]


def test_editing_a_benchmark_is_no_regression():
    edited = evidence(noisy(30, 3), [2, 2, 2])
    edited.history.definitions[:], edited.head.definitions[:] = [7, 7, 0], [8, 7, 8]
    assert [row.verdict for row in judge([edited], Policy()).rows] == ["added", "regression", "regression"]


def test_exact_metrics_need_no_history():
    found = verdicts([[100, 100, 100, 0]], [103, 101, 90, 1], unit="instructions", exact=True)
    assert found == ["regression", "unchanged", "improvement", "regression"]


def test_an_exact_metric_that_varies_on_trunk_is_held_to_that():
    history = np.column_stack([noisy(30, 1, 0.05), np.where(np.arange(30) % 12 == 5, 1.1, 1), 1.05 ** np.arange(30)])
    found = verdicts(history, history[-1] * 1.1, unit="B", exact=True)
    assert found == ["unchanged", "flaky", "regression"]


def test_a_young_noisy_project_sees_a_large_slowdown():
    history = noisy(8, 12, 0.06)
    history[4:, :6] *= 1.5
    head = slowed(12, 1, noise=0.06) * np.repeat([4.5, 1.5, 1], [3, 3, 6])
    assert verdicts(history, head) == ["regression"] * 3 + ["unchanged"] * 9


def test_one_number_a_side_is_at_most_a_suspect():
    found = rows([[1, 1]], [10, 1.05])
    assert [(row.verdict, row.detectable) for row in found] == [("suspect", None), ("unchanged", None)]


def test_a_series_on_one_side_is_added_or_missing():
    history, head = [[1, 1, GAP], [GAP, 1, GAP]], [GAP, GAP, 1]
    assert [(row.name, row.verdict) for row in rows(history, head)] == [("s1", "missing"), ("s2", "added")]
    assert verdicts(history, head, head_is_complete=False) == ["added"]
    assert verdicts([], head) == ["added"]


@pytest.mark.parametrize(
    ("history", "head", "later", "verdict"),
    [
        ([1, 1], [FAILED], [], "failure"),
        ([GAP], [FAILED], [], "failure"),
        ([1, FAILED], [FAILED], [], "trunk"),
        ([1, 1], [FAILED], [1, FAILED], "trunk"),
        ([1, FAILED, 1, FAILED, 1], [FAILED], [], "flaky"),
        ([1, FAILED, FAILED, 1, 1], [FAILED], [], "failure"),
        ([1, 1], [FAILED, 1], [], "suspect"),
        ([1, 1], [1, FAILED], [], "suspect"),
        ([1, 1], [FAILED, FAILED, 1], [], "suspect"),
        ([1, 1], [FAILED, 1, FAILED], [], "failure"),
        ([1, 1], [FAILED], [FAILED, FAILED, 1], "failure"),
        ([1, 1], [FAILED], [FAILED, 1, FAILED, 1], "flaky"),
        ([1, 1], [FAILED], [FAILED] + [GAP] * 12, "suspect"),
        ([1, FAILED], [FAILED], [FAILED, 1], "trunk"),
        ([1, FAILED, GAP], [FAILED], [1], "suspect"),
        ([1, FAILED], [FAILED], [1, FAILED], "trunk"),
        ([1, FAILED, GAP], [FAILED], [], "trunk"),
        ([1, FAILED] + [GAP] * 12, [FAILED], [], "suspect"),
        ([1, FAILED, 1, FAILED, 1], [FAILED] * 3, [], "suspect"),
        ([1, 1], [FAILED, 1, 1], [], "suspect"),
    ],
)
def test_an_error_is_classified_by_trunks(history, head, later, verdict):
    [row] = rows(history, np.array(head)[:, None], later=later)
    assert (row.verdict, row.error) == (verdict, "boom")


def test_an_error_of_an_older_baseline_excuses_only_while_trunk_still_fails():
    assert verdicts([1, FAILED], [FAILED], base_is_exact=False) == ["trunk"]
    assert verdicts([1, FAILED], [FAILED], later=[1], base_is_exact=False) == ["suspect"]


def test_an_error_with_only_a_name_stands_for_that_names_series():
    identities = [Identity("mm", (("n", "1"),), "time"), Identity("mm", (("n", "2"),), "memory")]
    identities += [Identity("mm", (), "time"), Identity("add", (), "time")]
    ran, died = [1, 1, GAP, 1], [GAP, GAP, FAILED, 1]
    found = rows([ran], died, identities=identities)
    assert [(row.params, row.verdict, row.error) for row in found[:-1]] == [
        ({"n": "1"}, "failure", "boom"),
        ({"n": "2"}, "failure", "boom"),
    ]
    assert verdicts([ran, died], died, identities=identities) == ["trunk", "unchanged"]
    assert verdicts([died, ran, died, ran], died, identities=identities) == ["flaky", "flaky", "unchanged"]


def test_testbeds_share_one_budget():
    one, other = (evidence(noisy(30, 5), np.ones(5), testbed=name) for name in ("cpu", "gpu"))
    assert judge([one, other], Policy()).rows[0].detectable > judge([one], Policy()).rows[0].detectable
