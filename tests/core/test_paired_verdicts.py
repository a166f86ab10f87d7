import numpy as np
import pytest

from paceline.wire import Result
from tests.support.evidence import noisy, rows


def paired(ratios, **fields):
    """One pair of processes for each ratio, on a host whose speed varies far more than the ratios do."""
    hosts = np.repeat(noisy(len(ratios), 1, 0.3)[:, 0], 4)
    processes = np.repeat(range(len(ratios)), 4).tolist()
    baseline = {"samples": hosts.tolist(), "processes": processes}
    samples = (hosts * np.repeat(ratios, 4)).tolist()
    return Result(name="s0", samples=samples, processes=processes, baseline=baseline, **fields)


def judged(*results, **options):
    [row] = rows(noisy(30, 1), [2], paired={0: results}, **options)
    assert row.paired
    return row


@pytest.mark.parametrize(
    ("ratios", "verdict"),
    [
        ([1.05, 1.04, 1.06, 1.05, 1.05], "regression"),
        ([1.01, 1.01, 1.01, 1.01, 1.01], "unchanged"),
        ([0.95, 0.94, 0.96, 0.95, 0.95], "improvement"),
        ([1.1, 0.99, 1.08, 1.0, 1.06], "suspect"),
        ([1.1, 0.9, 1.05, 0.97, 1.0], "unchanged"),
        ([2], "suspect"),
    ],
)
def test_pairs_of_processes_replace_unpaired_evidence(ratios, verdict):
    assert judged(paired(ratios)).verdict == verdict


def test_paired_runs_are_pooled():
    run = paired([1.1, 1.02, 1.06])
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
