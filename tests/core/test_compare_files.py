import pytest

from paceline.policy import Policy
from paceline.verdicts import compare_files
from paceline.wire import ResultFile
from tests.support.evidence import noisy


def samples(level, noise=0.01, seed=0):
    return (level * noisy(20, 1, noise, seed)[:, 0]).tolist()


def compare(base, head):
    files = (ResultFile(results=[{"name": "add"} | result for result in side]) for side in (base, head))
    return compare_files(*files, Policy())


@pytest.mark.parametrize("others", [0, 1000])
@pytest.mark.parametrize(
    ("factor", "verdict"), [(1.2, "suspect"), (2, "regression"), (1.05, "unchanged"), (0.5, "improvement")]
)
def test_with_many_samples_a_doubling_is_a_regression_and_five_percent_is_not(factor, verdict, others):
    rest = [{"name": f"other{index}", "samples": [1.0]} for index in range(others)]
    comparison = compare([{"samples": samples(1)}, *rest], [{"samples": samples(factor, seed=1)}, *rest])
    assert comparison.rows[0].verdict == verdict


def test_processes_that_disagree_prove_less():
    processes = [0] * 20 + [1] * 20 + [2] * 20
    base = {"samples": samples(0.8) + samples(1) + samples(1.25), "processes": processes}
    head = {"samples": samples(1.5) + samples(2) + samples(2.6), "processes": processes}
    assert compare([base], [head]).rows[0].verdict == "suspect"


def test_a_tools_own_count_and_spread_stand_for_samples():
    summary = {"statistic": "median", "count": 50, "spread": 0.01}
    assert compare([{"samples": [1.0]}], [{"samples": [2.0]}]).status == "inconclusive"
    assert compare(*([{"samples": [value], "summary": summary}] for value in (1.0, 2.0))).status == "regression"


def test_a_series_in_two_units_is_not_compared():
    comparison = compare([{"samples": [1.0]}], [{"samples": [900.0], "unit": "B"}])
    assert [(row.verdict, row.unit, row.change) for row in comparison.rows] == [
        ("missing", "s", None),
        ("added", "B", None),
    ]
    assert comparison.notes == ["add is in s at the base and in B here, so it is not compared."]


def test_an_error_takes_the_unit_of_the_other_side():
    [row] = compare([{"samples": [9.0], "unit": "B"}], [{"error": "out of memory"}]).rows
    assert (row.verdict, row.unit, row.base, row.error) == ("failure", "B", 9, "out of memory")


def test_a_result_with_a_baseline_is_paired():
    head = {"samples": [1.05, 2.1, 3.16], "processes": [0, 1, 2]}
    head["baseline"] = {"samples": [1.0, 2.0, 3.0], "processes": [0, 1, 2]}
    [row] = compare([{"samples": [50.0]}], [head]).rows
    assert (row.verdict, row.paired, row.change) == ("regression", True, pytest.approx(0.05, abs=0.002))


def suite(factors, processes=None):
    results = [{"name": str(row), "samples": samples(factor, seed=row)} for row, factor in enumerate(factors)]
    return [result | {"processes": processes} for result in results]


def test_one_process_a_side_proves_less_than_several():
    assert compare(suite([1]), suite([1.6])).rows[0].verdict == "suspect"
    processes = [0, 1, 2, 3] * 5
    assert compare(suite([1], processes), suite([1.6], processes)).rows[0].verdict == "regression"


@pytest.mark.parametrize("processes", [None, [0, 1, 2, 3] * 5])
def test_a_host_that_changed_speed_gives_suspects_at_most(processes):
    base, on_slower_host = suite([1] * 12, processes), [0.7, 0.8, 1, 1.2, 1.3, 1.4, 1.7, 1.8, 1.9, 2, 2.1, 2.3]
    assert compare(base, suite(on_slower_host, processes)).status == "inconclusive"
    assert compare(base, suite([3] * 12, processes)).counts == {"regression": 12}


@pytest.mark.parametrize("factor", [1.05, 1.2, 2])
def test_samples_that_were_reduced_to_a_summary_give_the_same_verdict(factor):
    def reduced(result):
        raw = sorted(result["samples"])
        summary = {"statistic": "median", "count": len(raw), "min": raw[0], "max": raw[-1]}
        return {"samples": [raw[len(raw) // 2]], "summary": summary}

    base, head = {"samples": [*samples(1), 9.0]}, {"samples": samples(factor, seed=1)}
    assert compare([reduced(base)], [reduced(head)]).status == compare([base], [head]).status
