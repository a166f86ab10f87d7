"""Small files of kinds that broke other tools."""

import pytest

from paceline.errors import PacelineError
from paceline.formats import ReadOptions, read
from paceline.units import format_value
from tests.support.reference import REFERENCE, needs

pytestmark = needs("cases", "torchrl-pr2627.csv")

CASES = REFERENCE / "cases"


def reading(name, **options):
    return read((CASES / name).read_bytes(), name, ReadOptions(**options))


def moves(before, after, **options):
    """For each series, whether it got better."""
    base = {result.identity: result for result in reading(before, **options).file.results}
    return {
        (head.name, head.metric): ((ratio := head.value / base[head.identity].value) > 1)
        == (head.direction == "higher")
        and ratio != 1
        for head in reading(after, **options).file.results
    }


@pytest.mark.parametrize(
    ("name", "times", "failures"),
    [
        ("01-go-two-packages.txt", [120e-9, 9500e-9], []),
        ("03-go-punctuation-names.txt", [310.5e-9, 402e-9], []),
        ("04-go-verbose.txt", [75.5e-9], ["BenchmarkTax-4"]),
        ("06-rust-decimals.txt", [0.42e-9, 1_204_330.75e-9], []),
        ("08-criterion-default.txt", [2.5e-3, 410e-9], []),
        ("12-gbench-bigo.json", [50e-9, 500e-9], []),
        ("15-hyperfine-named-parameters.json", [0.014765101, 0.0340203875], []),
        ("16-pytest-no-ops.json", [0.004], []),
        ("19-asv-unknown-commit.json", [0.002], []),
        ("22-gbench-run-failed.json", [], ["BM_Open"]),
        ("22-gbench-run-ok.json", [300e-9], []),
        ("25-go-panic.txt", [100e-9], ["BenchmarkTotal-4"]),
        ("25-go-build-failed.txt", [100e-9, 200e-9], ["example.com/shop/search"]),
        ("31-rust-targets-after.txt", [5000e-9, 100e-9, 900e-9], []),
        ("37-criterion-raw.csv", [500e-9], []),
        ("tool-hyperfine-1.20-failed-command.json", [], ["false"]),
    ],
)
def test_times_and_failures(name, times, failures):
    results = reading(name).file.results
    assert [r.value for r in results if r.samples and r.metric == "time"] == pytest.approx(times)
    assert [r.name for r in results if r.error] == failures
    assert not any("occurrence" in result.params for result in results)


def test_verbose_go_output_reports_the_skipped_benchmark_and_the_cause_of_the_failure():
    verbose = reading("04-go-verbose.txt")
    assert any("skipped" in note and "BenchmarkRemote" in note for note in verbose.notes)
    assert verbose.file.results[-1].error == "cart_test.go:70: wrong sum"


def test_each_of_tritons_providers_is_a_rate_at_each_size():
    results = reading("39-triton-perf-report.csv").file.results
    assert [(result.name, result.value / 1e9, result.direction) for result in results] == [
        ("Triton", 12, "higher"),
        ("Triton", 24, "higher"),
        ("Torch", 9.6, "higher"),
        ("Torch", 19.2, "higher"),
    ]


def test_go_rates_improve_when_they_rise_unless_overridden():
    files = "05-go-rate-before.txt", "05-go-rate-after.txt"
    assert list(moves(*files).values()) == [True, True, True]
    assert list(moves(*reversed(files)).values()) == [False, False, False]
    assert list(moves(*files, better=(("orders/s", "lower"),)).values()) == [True, True, False]


def test_each_jmh_result_has_its_own_direction():
    assert moves("09-jmh-before.json", "09-jmh-after.json") == {
        ("org.example.Queue.offer", "throughput"): False,
        ("org.example.Queue.drain", "time"): True,
    }


def test_a_change_of_unit_stays_one_series():
    before, after = (reading(f"11-units-{side}.json").file.results for side in ("before", "after"))
    assert [result.identity for result in before] == [result.identity for result in after]
    assert [head.value / base.value for base, head in zip(before, after, strict=True)] == pytest.approx([1.1, 1])


@pytest.mark.parametrize(
    ("name", "cause"),
    [("14-cut-off.json", "cut off"), ("14-empty.json", "empty"), ("14-pytest-no-benchmarks.json", "no benchmark")],
)
def test_a_useless_file_is_refused_by_name_and_cause(name, cause):
    with pytest.raises(PacelineError, match=f"^{name}: .*{cause}"):
        reading(name)


def test_plain_and_parametrised_tests_mix():
    assert len(reading("17-pytest-null-params.json").file.results) == 3


def test_an_asv_file_keeps_its_commit_and_that_commits_date():
    commit = reading("19-asv-unknown-commit.json").file.commit
    assert (commit.sha, commit.time.isoformat()) == ("b" * 40, "2026-01-05T10:00:00+00:00")


def test_sizes_are_shown_with_their_own_scale():
    assert [format_value(r.value, r.unit) for r in reading("23-bmf-sizes.json").file.results] == ["48.0 MB", "2.05 kB"]


def test_an_errored_row_is_a_failure_and_not_a_zero():
    results = reading("tool-gbench-1.9.5-error.json").file.results
    assert {result.name for result in results if result.samples} == {"healthy"}
    assert sum(result.error is not None for result in results) == 1


def test_a_wide_table_gives_its_means_and_names_what_it_leaves_out():
    table = read((REFERENCE / "torchrl-pr2627.csv").read_bytes(), "table")
    first = table.file.results[0]
    assert len(table.file.results) == 298
    assert (first.name, first.params, first.samples) == ("test_simple", {"testbed": "cpu"}, [0.4267])
    assert (first.summary.statistic, first.summary.max) == ("mean", 0.4328)
    assert any("ops_pr; ops_base" in note for note in table.notes)
