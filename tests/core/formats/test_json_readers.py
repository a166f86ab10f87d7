import json
import statistics

import pytest

from paceline.errors import PacelineError
from tests.support.formats import notes, reading, results, sample, values


def document(name):
    return json.loads(sample(name))


def test_pytest_benchmark_keeps_samples_and_the_tools_own_figures():
    file = document("pytest-benchmark.json")
    found = results(file)
    assert list(found) == ["test_cart.py::test_total", "test_cart.py::test_add[1]", "test_cart.py::test_add[50]"]
    for row in file["benchmarks"]:
        result, stats = found[row["fullname"]], row["stats"]
        assert (result.samples, result.summary.statistic) == (stats["data"], None)
        assert (result.value, result.summary.mean, result.summary.max) == (stats["median"], stats["mean"], stats["max"])


@pytest.mark.parametrize("data", [None, [9.0, "and so on"]])
def test_pytest_benchmark_without_its_samples_gives_a_labelled_median(data):
    file = document("pytest-benchmark.json")
    stats = file["benchmarks"][0]["stats"] | {"data": data}
    file["benchmarks"][0]["stats"] = stats
    result = results(file)["test_cart.py::test_total"]
    assert (result.samples, result.summary.statistic) == ([stats["median"]], "median")


def test_the_mean_can_be_taken_instead():
    file = document("pytest-benchmark.json")
    result = results(file, statistic="mean")["test_cart.py::test_total"]
    assert (result.samples, result.summary.statistic) == ([file["benchmarks"][0]["stats"]["mean"]], "mean")


@pytest.mark.parametrize(
    ("info", "sha"),
    [({"id": "ab12" * 10}, "ab12" * 10), ({"id": "ab12" * 10, "dirty": True}, None), ({"id": "unversioned"}, None)],
)
def test_pytest_benchmark_names_only_a_commit_that_was_really_measured(info, sha):
    found = reading(document("pytest-benchmark.json") | {"commit_info": info})
    assert (found.file.commit and found.file.commit.sha) == sha
    assert found.file.testbed is None
    assert list(found.facts) == ["cpu"]


def test_google_benchmark_takes_repetitions_and_never_aggregates_as_samples():
    file = document("google-benchmark.json")
    found = results(file)
    assert found["scan/repeats:3"].samples == pytest.approx([row["real_time"] / 1e9 for row in file["benchmarks"][:3]])
    assert found["scan/repeats:3 (items_per_second)"].direction == "higher"
    assert found["scan/repeats:3 (N)"].value == 100
    assert "scan/repeats:3 (cpu_time)" in found
    assert (found["broken"].samples, found["broken"].error) == (None, "device busy")
    assert len(found) == 5


def test_google_benchmark_with_only_aggregates_gives_the_median():
    rows = [row for row in document("google-benchmark.json")["benchmarks"] if row["run_type"] == "aggregate"]
    result = results({"benchmarks": rows})["scan/repeats:3"]
    assert result.samples == pytest.approx([rows[1]["real_time"] / 1e9])
    assert result.summary.statistic == "median"


def test_old_google_benchmark_files_mark_aggregates_by_suffix_alone():
    rows = [("a", 1), ("a", 3), ("a_mean", 2), ("a_stddev", 1), ("rolling_mean", 7), ("a_RMS", 0)]
    file = {"context": {}, "benchmarks": [{"name": name, "real_time": time, "time_unit": "s"} for name, time in rows]}
    assert values(file) == {"a": 2, "rolling_mean": 7}


def test_google_benchmark_skips_mixed_units_and_c_style_nan():
    text = """{"context": {}, "benchmarks": [
      {"name": "gpu", "real_time": 0, "skipped": true},
      {"name": "a", "real_time": 1, "time_unit": "ms", "ratio": -nan,
       "label": "x"},
      {"name": "a", "real_time": 3000, "time_unit": "us"}]}"""
    assert values(text) == {"a": 0.002}
    assert "skipped by the tool: gpu" in notes(text)
    assert "a (ratio): left out nan" in notes(text)


def test_pyperf_keeps_each_runs_process_and_leaves_out_calibration():
    file = document("pyperf.json")
    runs = file["benchmarks"][0]["runs"]
    expected = [value for run in runs for value in run["values"]]
    runs.insert(0, {"warmups": [[1, 9.0]]})
    result = results(file)["sort"]
    assert (result.samples, result.processes) == (expected, [0, 0, 1, 1])


def test_pyperfs_old_layout_and_memory_unit():
    benchmark = {"common_metadata": {"name": "load", "unit": "byte"}, "runs": [{"samples": [4096]}]}
    result = results({"version": 5, "benchmarks": [benchmark]})["load (memory)"]
    assert (result.value, result.unit, result.counts_exactly) == (4096, "B", False)


def test_asv_pairs_results_with_parameters_and_tells_failed_from_skipped():
    file = document("asv.json")
    expected = file["results"]["cart.Add.time_add"][0]
    found = results(file)
    assert found["cart.Add.time_add [param1=50, param2='list']"].value == pytest.approx(expected[2])
    assert len(found["cart.Add.time_add [param1=50, param2='list']"].samples) == 3
    assert found["cart.Add.time_add [param1=50, param2='set']"].error
    assert "skipped by the tool: cart.Add.time_add [param1=1, param2='set']" in notes(file)
    assert found["cart.peakmem_load (peak_memory)"].unit == "B"
    assert found["cart.track_orders (value)"].definition == file["results"]["cart.track_orders"][2]
    assert reading(file).file.commit.sha == file["commit_hash"]


@pytest.mark.parametrize(
    ("environment", "suite"), [("conda-py3.12", "conda-py3.12"), ("existing-py_home_x", "existing")]
)
def test_asvs_environment_is_the_suite_unless_it_spells_a_path(environment, suite):
    assert reading(document("asv.json") | {"env_name": environment}).file.suite == suite


def test_asv_format_1():
    entries = {
        "time_plain": 0.5,
        "time_units.mem_unit": 344,
        "time_grid": {"params": [["1", "2"]], "result": [1, None]},
        "time_short": {"params": [["1", "2"]], "result": [1]},
        "time_skipped": float("nan"),
    }
    file = {"commit_hash": "ab" * 20, "results": entries, "version": 1}
    assert values(file) == {
        "time_plain": 0.5,
        "time_units.mem_unit (memory)": 344,
        "time_grid [param1=1]": 1,
        "time_grid [param1=2]": None,
    }
    assert "time_short: left out" in notes(file)


def test_jmh_identity_units_forks_and_secondary_metrics():
    found = results(sample("jmh.json"))
    offer = "shop.Queue.offer [mode=thrpt, param.mode=fair, size=16, threads=4]"
    assert list(found) == [f"{offer} (throughput)", f"{offer} (gc.alloc.rate.norm)", "shop.Queue.offer [mode=sample]"]
    rate, _, sampled = found.values()
    assert (rate.samples, rate.processes, rate.direction) == ([1000, 2000, 3000, 4000], [0, 0, 1, 1], "higher")
    assert (sampled.samples, sampled.summary.statistic, sampled.direction) == ([8e-6], "mean", "lower")


def test_hyperfine_tells_rows_apart_by_parameters():
    file = document("hyperfine.json")
    assert values(file) == {f"nap [delay={row['parameters']['delay']}]": row["median"] for row in file["results"]}


def test_hyperfine_without_a_median_and_with_a_failing_command():
    file = document("hyperfine.json")
    del file["results"][0]["median"]
    file["results"][1]["exit_codes"][1] = 3
    first, second = results(file).values()
    assert first.value == statistics.median(file["results"][0]["times"])
    assert second.error == "the command exited with 3"


def test_hyperfine_2_continues_the_series_of_version_1():
    file = document("hyperfine-2.json")
    assert values(file) == {"nap [delay=0.01]": 0.012, "nap [delay=0.01] (peak_rss)": 2052096}
    assert "nap [delay=0.01]" in values(sample("hyperfine.json"))
    assert not any(result.counts_exactly for result in results(file).values())
    file["results"][0]["measurements"][2]["exit_code"] = 2
    assert [result.error for result in results(file).values()] == ["the command exited with 2"]


def test_names_can_be_rewritten():
    assert list(values(sample("hyperfine.json"), renames=((r"^n(.)p", r"\1"),))) == ["a [delay=0.01]", "a [delay=0.02]"]


def test_custom_json_converts_units_and_says_what_it_assumed():
    file = sample("gab-custom.json")
    assert values(file) == {"checkout": 0.0015, "checkout (req/s)": 70, "free memory (size)": 150e6}
    summary = results(file)["checkout"].summary
    assert (summary.statistic, summary.spread) == ("median", pytest.approx(0.00015))
    assert notes(file).startswith("assumed that lower is better")
    assert notes(file).endswith(": free memory (size)")


def test_a_direction_can_be_given_for_some_results():
    found = reading(sample("gab-custom.json"), better=(("free *", "higher"),))
    assert [result.direction for result in found.file.results] == ["lower", "higher", "higher"]
    assert not found.notes


@pytest.mark.parametrize("bad", [None, "n/a", float("nan"), float("inf"), -1, True, [1], 10**400])
def test_one_bad_value_is_named_and_costs_no_other(bad):
    file = [{"name": "bad", "unit": "s", "value": bad}, {"name": "zero", "unit": "s", "value": 0}]
    assert values(file) == {"zero": 0}
    assert notes(file).startswith("bad: left out")


def test_rows_that_clash_are_both_kept_and_reported():
    file = [{"name": "a", "unit": "s", "value": value} for value in (1, 2)]
    assert values(file) == {"a": 1, "a [occurrence=2]": 2}
    assert "named more than once" in notes(file)


def test_over_long_names_stay_apart():
    file = [{"name": "x" * 2000 + end, "unit": "s", "value": 1} for end in "ab"]
    assert [len(name) for name in values(file)] == [1024, 1024]


def test_bmf_knows_only_the_built_in_units():
    found = results(sample("bmf.json"))
    assert {name: (result.value, result.unit) for name, result in found.items()} == {
        "checkout": (3.247e-6, "s"),
        "checkout (Max Blocks)": (0, ""),
        "server (file-size)": (48e6, "B"),
    }


def test_pytorch_v3_reads_json_lines_and_keeps_large_counts_whole():
    found = results(sample("pytorch-v3.jsonl"))
    assert {name: (result.samples, result.direction) for name, result in found.items()} == {
        "loop [backend=eager, benchmark=compile, device=cpu, mode=inference] (instruction_count)": (
            [3086359081],
            "lower",
        ),
        "chat [benchmark=serve] (tokens_per_second)": ([41.5, 42.5], "higher"),
    }
    assert "1 of 3 records" in notes(sample("pytorch-v3.jsonl"))


def test_pytorch_v3_uses_other_extra_info_only_to_tell_records_apart():
    records = [
        {
            "benchmark": {"name": "b", "extra_info": {"version": "2.1", "config": json.dumps({"batch": batch})}},
            "metric": {"name": "latency", "benchmark_values": [value]},
        }
        for batch, value in ((1, 1), (8, 2), (8, 4))
    ]
    assert values(records) == {"b [batch=1] (latency)": 1, "b [batch=8] (latency)": 3}


def test_measurements_are_per_call_and_repeats_are_pooled():
    def measurement(stmt, blocks):
        return {"number_per_run": 10, "raw_times": blocks, "task_spec": {"stmt": stmt, "label": "f", "num_threads": 2}}

    assert results([measurement("f()", [10]), measurement("f()", [30])])["f [num_threads=2]"].samples == [1, 3]
    assert values([measurement("f()", [10]), measurement("g()", [30])]) == {
        "f [num_threads=2, stmt=f()]": 1,
        "f [num_threads=2, stmt=g()]": 3,
    }


def test_our_own_file_is_held_to_the_schema():
    assert values({"results": [{"name": "a", "unit": "ms", "samples": [2]}]}) == {"a": 0.002}
    with pytest.raises(PacelineError, match=r"^results: results\[0\]\.sample: Extra"):
        reading({"results": [{"name": "a", "sample": [2]}]})
