import numpy as np
import pytest

from paceline.stats.paired import FAMILY_WISE_ALPHA, PairedTest
from paceline.verdicts.paired import is_settled
from paceline.wire import Result
from tests.support.evidence import FAILED, comparison, noisy, rows


def paired(ratios, **fields):
    """One pair of processes for each ratio, on a host whose speed varies far more than the ratios do."""
    hosts = np.repeat(noisy(len(ratios), 1, 0.3)[:, 0], 4)
    processes = np.repeat(range(len(ratios)), 4).tolist()
    baseline = {"samples": hosts.tolist(), "processes": processes}
    samples = (hosts * np.repeat(ratios, 4)).tolist()
    return Result(name="s0", samples=samples, processes=processes, baseline=baseline, **fields)


def judged(*results, unpaired=np.nan, **options):
    [row] = rows(noisy(30, 1), [unpaired], paired={0: results}, **options)
    return row


def failing(head=True, base=True):
    sides = [{"error": "boom"} if fails else {"samples": [1.0]} for fails in (head, base)]
    return Result(name="s0", baseline=sides[1], **sides[0])


@pytest.mark.parametrize(
    ("ratios", "verdict"),
    [
        ([1.05, 1.04, 1.06, 1.05, 1.05], "regression"),
        ([1.01, 1.01, 1.01, 1.01, 1.01], "unchanged"),
        ([0.95, 0.94, 0.96, 0.95, 0.95], "improvement"),
        ([1.1, 0.99, 1.08, 1.0, 1.06], "suspect"),
        ([1.73, 2.2, 1.95], "regression"),
        ([1.5, 4, 2], "regression"),
        ([1.8, 2.6], "regression"),
        ([0.5, 0.4], "improvement"),
        ([1.3, 1.31], "suspect"),
        ([0.9, 0.99, 0.92, 1.0, 0.94], "unchanged"),
        ([1.05, 1.04, 1.06, 1.05, 1.05, 1.04, 1.05, 1.05, 0.7], "regression"),
        ([1.0, 1.01, 0.99, 1.0, 1.0, 1.01, 0.99, 1.5], "unchanged"),
        ([2], "suspect"),
    ],
)
def test_pairs_of_processes_give_a_verdict(ratios, verdict):
    row = judged(paired(ratios))
    assert (row.verdict, row.paired) == (verdict, True)
    if verdict == "regression":
        assert 0 < row.interval[0] < row.change < row.interval[1]


@pytest.mark.parametrize("ratios", [[1.1, 0.9, 1.05, 0.97, 1.0], [1.0, 1.0], [0.99]])
def test_a_row_that_is_not_worse_and_not_settled_is_no_suspect_and_not_clean(ratios):
    found = comparison(noisy(30, 1), [np.nan], paired={0: [paired(ratios)]})
    assert (found.status, found.rows[0].verdict, found.rows[0].unresolved) == ("inconclusive", "unchanged", True)
    assert "not settled" in found.doubts[0]


def test_a_suspects_reason_agrees_with_its_interval():
    draw = np.random.default_rng(0)
    found = [judged(paired(np.exp(draw.normal(0.04, 0.02, pairs)).tolist())) for pairs in draw.integers(2, 7, 40)]
    said = {("is likely" in row.reason, row.interval[0] > 0) for row in found if row.verdict == "suspect"}
    assert said == {(True, True), (False, False)}


def test_an_untouched_row_needs_more_to_be_suspected_and_more_to_be_proven():
    noise, small = [1.0, 1.07, 1.03], [1.05, 1.038, 1.062, 1.057, 1.04]
    assert [judged(paired(noise, touched=touched)).verdict for touched in (None, False)] == ["suspect", "unchanged"]
    assert [judged(paired(small, touched=touched)).verdict for touched in (True, False)] == ["regression", "suspect"]
    assert judged(paired(noise, touched=False)).change == judged(paired(noise)).change


def test_slow_samples_count_towards_the_total_only_where_the_neighbours_were_taken_out():
    samples, processes = [1, 1, 1, 9.0] * 5, np.repeat(range(5), 4).tolist()
    base = {"samples": [1.0] * 20, "processes": processes}
    assert judged(Result(name="s0", samples=samples, processes=processes, baseline=base)).verdict == "unchanged"
    means = {"means": [3, 2.9, 3.1, 3, 3], "baseline": base | {"means": [1] * 5}}
    row = judged(Result(name="s0", samples=samples, processes=processes, **means))
    assert (row.verdict, row.change, row.typical_change) == ("regression", pytest.approx(2, abs=0.01), 0)
    assert "through the tail" in row.reason


def test_a_tail_that_both_sides_have_is_not_blamed():
    processes = list(range(5))
    base = {"samples": [1.0] * 5, "processes": processes, "means": [2] * 5}
    row = judged(Result(name="s0", samples=[2.0] * 5, processes=processes, means=[3] * 5, baseline=base))
    assert (row.verdict, row.change, row.typical_change) == ("regression", pytest.approx(0.5), pytest.approx(1))
    assert "through the tail" not in row.reason


@pytest.mark.parametrize(
    ("results", "verdict", "is_paired"),
    [
        ([paired([1.0, 1.001, 0.999, 1.0])], "unchanged", True),
        ([paired([1.1, 0.9, 1.05, 0.97, 1.0])], "unchanged", True),
        ([paired([1.0])], "regression", False),
        ([paired([1.0, 1.0])], "regression", False),
        ([paired([0.7, 2.5, 1.0, 3.0])], "regression", False),
        ([failing()], "regression", False),
        ([failing(head=False)], "regression", False),
        ([failing(base=False)], "failure", True),
    ],
)
def test_a_regression_gives_way_only_to_pairs_that_refute_it(results, verdict, is_paired):
    row = judged(*results, unpaired=2)
    assert (row.verdict, row.paired) == (verdict, is_paired)


@pytest.mark.parametrize(
    ("result", "verdict"),
    [(failing(), "failure"), (failing(head=False), "failure"), (paired([1.0, 1.001, 0.999, 1.0]), "suspect")],
)
def test_no_paired_run_makes_a_failure_clean(result, verdict):
    assert judged(result, unpaired=FAILED).verdict == verdict


@pytest.mark.parametrize("broken", [failing(), failing(head=False), failing(base=False)])
def test_a_broken_paired_run_does_not_hide_a_paired_regression(broken):
    assert judged(paired([1.5, 1.51, 1.49, 1.5, 1.5]), broken).verdict == "regression"


def test_a_paired_error_that_does_not_recur_is_a_suspect():
    good, bad = paired([1.0, 1.001, 0.999, 1.0]), failing(base=False)
    assert [judged(*results).verdict for results in ([bad, good], [bad, bad, good])] == ["suspect", "failure"]


def test_paired_runs_are_pooled():
    run = paired([1.08, 1.04, 1.06])
    assert judged(run).verdict == "suspect"
    row = judged(run, run, run, base_is_exact=False)
    assert row.verdict == "regression"
    assert 0 < row.interval[0] < row.change < row.interval[1]


def test_one_pair_settles_an_exact_metric():
    assert judged(paired([1.03], unit="B"), unit="B", exact=True).verdict == "regression"


@pytest.mark.parametrize(
    ("head", "base", "verdict"),
    [
        ({"error": "boom"}, {"samples": [1.0]}, "failure"),
        ({"error": "boom"}, {"error": "boom"}, "trunk"),
        ({"samples": [1.0]}, {"error": "boom"}, "added"),
    ],
)
def test_a_paired_error_is_classified_by_the_other_side(head, base, verdict):
    assert judged(Result(name="s0", baseline=base, **head)).verdict == verdict


def test_looking_after_every_pair_keeps_the_false_alarm_rate():
    runs = np.random.default_rng(0).normal(0, 0.05, (2000, 24)).tolist()
    looks = [[PairedTest.of(effects[:pairs]) for pairs in range(2, 25)] for effects in runs]
    sequential = np.mean([any(test.effect > test.threshold(FAMILY_WISE_ALPHA) for test in tests) for tests in looks])
    naive = np.mean([any(test.effect > test.critical_effect(FAMILY_WISE_ALPHA) for test in tests) for tests in looks])
    assert 0 < sequential <= FAMILY_WISE_ALPHA < naive / 3


def test_a_burst_over_half_of_the_turns_leaves_the_ratio():
    base, head = [1.0] * 5 + [2.0] * 4, [1.05] * 4 + [2.1] * 5  # It began between the two blocks of a turn.
    processes = np.repeat(range(5), 9).tolist()
    result = Result(
        name="s0", samples=head * 5, processes=processes, baseline={"samples": base * 5, "processes": processes}
    )
    assert judged(result).change == pytest.approx(0.05)


@pytest.mark.parametrize(("true_ratio", "verdict"), [(1, "unchanged"), (1.05, "regression"), (0.9, "improvement")])
def test_measuring_stops_where_the_stored_pairs_give_a_verdict(true_ratio, verdict):
    for seed in range(5):
        ratios = (true_ratio * noisy(40, 1, 0.015, seed)[:, 0]).tolist()
        stop = next(pairs for pairs in range(1, 40) if is_settled(paired(ratios[:pairs]), floor=0.02, rows=1))
        stored = Result.model_validate_json(paired(ratios[:stop]).model_dump_json())
        assert judged(stored).verdict == verdict
