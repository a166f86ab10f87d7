"""Readers of tools that write several forms. Each form gives the same series."""

import csv
import io
import json

import pytest

from paceline.errors import PacelineError
from tests.support.formats import errors, notes, reading, results, sample, values


@pytest.mark.parametrize(
    "files",
    [
        ("google-benchmark.txt", "google-benchmark.csv"),
        ("catch2.txt", "catch2.xml"),
        ("criterion.csv", "criterion.jsonl"),
        ("gungraun.txt", "gungraun.jsonl"),
        ("benchmarkdotnet.csv", "benchmarkdotnet.json"),
    ],
)
def test_the_forms_of_one_tool_give_the_same_series(files):
    one, other = (
        {
            name: (result.unit, result.direction)
            for name, result in results(sample(file), file_name="Shop.Cart-report.csv").items()
        }
        for file in files
    )
    assert one == other


def test_google_benchmarks_console_gives_repetitions_and_counters_but_no_aggregate():
    assert values(sample("google-benchmark.txt")) == pytest.approx(
        {
            "BM_Copy/64": 7.415e-9,
            "BM_Copy/64 (cpu_time)": 3.765e-9,
            "BM_Copy/64 (FLOPS)": 265.6705e9,
            "BM_Copy/64 (bytes_per_second)": 15.8352 * 2**30,
            "BM_Copy/64 (items_per_second)": 265.6705e6,
            "BM_Copy/64 (lines)": 1,
            "BM_Open": None,
        }
    )
    assert results(sample("google-benchmark.csv"))["BM_Copy/64"].samples == pytest.approx([3.8893e-9, 3.89093e-9])
    assert (
        errors(sample("google-benchmark.csv")) == errors(sample("google-benchmark.txt")) == {"BM_Open": "no such file"}
    )


def test_google_benchmarks_console_with_columns_of_counters_and_several_executables():
    table = "Running build/{}\nBenchmark Time CPU Iterations bytes_per_second\n"
    table += "BM_a_mean {} us 1.00 us 9 2Gi/s\nBM_a 3 us 1 us 9 1k/s\n"
    found = values(table.format("json", 1) + table.format("yaml", 2) + table.format("yaml", 4))
    assert (found["BM_a_mean [executable=json]"], found["BM_a_mean [executable=yaml]"]) == (1e-6, 3e-6)
    assert found["BM_a_mean [executable=json] (bytes_per_second)"] == 2 * 2**30
    assert found["BM_a [executable=json] (bytes_per_second)"] == 1000


def test_criterions_samples_are_per_iteration_and_its_value_column_is_the_input():
    table = "group,function,value,sample_measured_value,unit,iteration_count\ncart,,16,900.0,ns,3\ncart,,64,80.0,ns,1\n"
    assert values(table) == values(table, format="csv") == pytest.approx({"cart/16": 300e-9, "cart/64": 80e-9})
    assert results(sample("criterion.jsonl"))["cart/checkout/16"].samples == pytest.approx([200e-9, 220e-9, 300e-9])


def test_criterions_nameless_files_need_their_benchmark_json():
    file = {"iters": [1.0, 2.0], "times": [50.0, 140.0]}
    assert values(file, criterion_benchmark={"full_id": "cart/total"}) == pytest.approx({"cart/total": 60e-9})
    with pytest.raises(PacelineError, match=r"benchmark\.json"):
        reading(file)


@pytest.mark.parametrize("name", ["gungraun.txt", "gungraun.jsonl"])
def test_gungraun_gives_this_runs_counts_and_not_the_baselines(name):
    total = "cart::sums::total [id=small]"
    assert {name: (result.value, result.counts_exactly) for name, result in results(sample(name)).items()} == {
        f"{total} (instructions)": (1850, True),
        f"{total} (ll_hits)": (4, False),
        f"{total} (estimated_cycles)": (2610, False),
        f"{total} (allocated)": (512, True),
        "cart::sums::tax (instructions)": (320, True),
    }


def test_gungraun_beside_criterion_and_its_exit_for_a_regression_is_no_crash():
    log = sample("gungraun.txt").decode().replace("result: Ok", "result: Regressed") + "error: bench failed\n"
    found = values(sample("rust-criterion.txt").decode() + log)
    assert (found["load"], found["cart::sums::tax (instructions)"]) == (1.002e-3, 320)
    assert None not in found.values()


def test_catch2_keeps_test_cases_apart_and_joins_wrapped_names():
    found = values(sample("catch2.txt"))
    totals = [found[f"total [test_case={case}]"] for case in ("cart", "cart / empty", "search")]
    assert totals == pytest.approx([997.156e-9, 93.5815e-9, 907.674e-9])
    for name in ("catch2.txt", "catch2.xml"):
        broken, assertion = errors(sample(name)).items()
        assert broken == ("broken [test_case=search]", "no index")
        assert assertion[0] == "tax [test_case=tax]"
        assert "3 == 4" in assertion[1]


def test_catch2s_xml_may_stop_only_at_a_fatal_signal():
    start = '<Catch2TestRun><TestCase name="a"><BenchmarkResults name="b">'
    assert errors(f"{start}<FatalErrorCondition>SIGSEGV</FatalErrorCondition>") == {"b [test_case=a]": "SIGSEGV"}
    with pytest.raises(PacelineError, match="cut off"):
        reading(start)


@pytest.mark.parametrize("name", ["benchmarkdotnet.csv", "benchmarkdotnet.json"])
def test_benchmarkdotnet_keeps_jobs_and_parameters_apart(name):
    assert values(sample(name), file_name="Shop.Cart-report.csv") == pytest.approx(
        {
            "Shop.Cart.Cart total [Items=16, job=.NET 8.0]": 1204.5e-9,
            "Shop.Cart.Cart total [Items=16, job=.NET 8.0] (allocated)": 1536,
            "Shop.Cart.Cart total [Items=16, job=.NET 9.0]": 910.25e-9,
            "Shop.Cart.Cart total [Items=16, job=.NET 9.0] (allocated)": 0,
            "Shop.Cart.Cart total [Items=4096]": None,
        }
    )


@pytest.mark.parametrize("name", ["benchmarkdotnet.csv", "nvbench.csv"])
def test_columns_whose_order_tells_the_parameters_may_not_be_moved(name):
    moved = io.StringIO()
    csv.writer(moved).writerows(row[::-1] for row in csv.reader(sample(name).decode().splitlines()))
    with pytest.raises(PacelineError, match="order"):
        reading(moved.getvalue())


def test_a_damaged_time_unit_is_not_taken_for_seconds():
    with pytest.raises(PacelineError, match=r"time_unit is 'ns\.'"):
        reading(sample("google-benchmark.csv").replace(b",ns,", b",ns.,", 1))


def test_a_tools_last_row_is_a_total_only_if_it_sums_the_rest():
    table = "Method,Runtime,Mean [s],Error\nAdd,Mono,1,0\nTax,Mono,2,0\nTotal,Mono,{},0\n"
    assert values(table.format(3)) == {"Add": 1, "Tax": 2}
    assert values(table.format(4))["Total"] == 4


def test_benchmarkdotnets_random_job_names_are_no_part_of_a_series():
    table = "Method;Job;Runtime;Mean [us];Error [us]\nSum;Job-QWERTY;Mono;1,5;0,1\nSum;Job-ASDFGH;Core;2,5;0,1\n"
    assert values(table) == pytest.approx({"Sum [Runtime=Mono]": 1.5e-6, "Sum [Runtime=Core]": 2.5e-6})


@pytest.mark.parametrize("name", ["nvbench.csv", "nvbench.json"])
def test_nvbench_gives_the_gpus_time_by_axes(name):
    assert {name: value for name, value in values(sample(name)).items() if value} == {
        "copy [Elements=1024]": 8e-6,
        "copy [Elements=1024] (cpu_time)": 25e-6,
        "copy [Elements=1024] (batch_time)": 5e-6,
        "copy [Elements=1024] (bytes_per_second)": 1024e6,
        "reduce [Block=64]": 20e-6,
        "reduce [Block=64] (cpu_time)": 40e-6,
    }
    assert reading(sample(name)).facts == {"gpu": "NVIDIA H100"}


def test_nvbench_files_an_exception_as_a_skip_and_does_not_quote_its_csv():
    assert list(errors(sample("nvbench.json"))) == ["reduce [Block=4096]"]
    with pytest.raises(PacelineError, match="--json"):
        reading(sample("nvbench.csv").replace(b"copy,", b"copy<int, int>,"))


def test_tritons_csv_and_its_printed_tables():
    found = values(sample("triton.csv"))
    assert found == {
        "Triton [N=1024] (bandwidth)": 12.5e9,
        "Triton [N=2048] (bandwidth)": 25e9,
        "Torch (native) [N=1024] (bandwidth)": 9.625e9,
        "Torch (native) [N=2048] (bandwidth)": 19.25e9,
    }
    assert values(b"".join(sample("triton.txt").splitlines(keepends=True)[:4])) == found
    assert "Triton [N=1024, plot=layer-norm] (bandwidth)" in values(sample("triton.txt"))


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("TFLOPS", ("TFLOPS", 2, "higher")),
        ("Runtime (ms)", ("s", 0.002, "lower")),
        ("tokens/s", ("tokens/s", 2, "higher")),
    ],
)
def test_tritons_y_label_gives_the_unit(label, expected):
    first = reading(f"size (MB),dropout,a ({label}),b ({label})\n16.000000,0.100000,2.000000,3.000000\n").file.results[
        0
    ]
    assert (first.name, first.params) == ("a", {"size (MB)": "16", "dropout": "0.1"})
    assert (first.unit, first.value, first.direction) == expected


def test_tritons_older_csv_needs_its_unit_and_may_need_its_inputs():
    table = "M,N,ours,Torch\n256.0,512.0,12.0,9.6\n"
    with pytest.raises(PacelineError, match=r"'ours' .* --param"):
        reading(table, unit="ms")
    with pytest.raises(PacelineError, match="--unit"):
        reading(table, params=("M", "N"))
    assert values(table, unit="ms", params=("M", "N")) == {"ours [M=256, N=512]": 0.012, "Torch [M=256, N=512]": 0.0096}


def test_vllm_serve_gives_rates_and_latencies_under_its_load():
    found = {result.metric: result for result in reading(sample("vllm.json")).file.results}
    assert {metric: (result.value, result.direction) for metric, result in found.items()} == {
        "request_throughput": (5, "higher"),
        "output_throughput": (640, "higher"),
        "mean_ttft": (0.0955, "lower"),
        "median_ttft": (0.08, "lower"),
        "p99_ttft": (0.25, "lower"),
    }
    load = "backend=vllm, input_len=512, max_concurrency=16, num_prompts=200, request_rate=inf"
    assert str(found["p99_ttft"].identity) == f"shop/helper-8b [{load}] (p99_ttft)"


def test_vllm_runs_are_repeats_only_if_nothing_tells_them_apart():
    run = json.loads(sample("vllm.json"))
    runs = [run, run | {"date": "20260105-111500", "request_throughput": 7}, run | {"build": "stable"}]
    found = [result for result in reading(runs).file.results if result.metric == "request_throughput"]
    assert [(result.params["build"], result.samples) for result in found] == [("nightly", [5, 7]), ("stable", [5])]


@pytest.mark.parametrize("change", [{"completed": 150}, {"completed": 150, "failed": 50}])
def test_vllm_requests_that_failed_make_a_failure_and_not_a_faster_run(change):
    (result,) = reading(json.loads(sample("vllm.json")) | change).file.results
    assert result.error == "50 of 200 requests failed"


def test_vllms_offline_benchmarks():
    assert values({"avg_latency": 2.5, "latencies": [1.5, 2, 4], "percentiles": {"50": 2}}) == {"latency": 2}
    found = values({"elapsed_time": 50, "num_requests": 100, "requests_per_second": 2, "tokens_per_second": 900})
    assert found["throughput [num_requests=100] (tokens_per_second)"] == 900


def test_vitest_and_benchmark_js_with_a_benchmark_that_throws():
    assert values(sample("vitest.json")) == pytest.approx(
        {"cart.bench.js > search": 60e-9, "cart.bench.js > cart > total": 200e-9, "cart.bench.js > cart > broken": None}
    )
    assert values(sample("benchmark-js.txt")) == {
        "cart x 2 (throughput)": 8476991,
        "broken": None,
        "search (throughput)": 728467313,
    }


def test_hyperfines_csv_gives_medians_and_takes_no_cpu_time_for_a_parameter():
    text = "command,mean,stddev,median,user,system,min,max,parameter_n\nnap,0.5,0.1,0.25,0,0,0.2,0.9,01\n"
    assert values(text) == {"nap [n=01]": 0.25}
    assert "--export-json" in notes(text)


@pytest.mark.parametrize(
    ("text", "flag"),
    [
        (
            "| Duration | Samples | CPU Time | Noise | GPU Time |\n| 0.001 | 499x | 1.009 ms | 0.1% | 1.003 ms |\n",
            "--json",
        ),
        ("============ Serving Benchmark Result ============\nMean TTFT (ms): 95.50\n", "--save-result"),
        ("Avg latency: 2.5 seconds\n", "--output-json"),
        (
            "Benchmark 1: ls\n  Time (mean ± \u03c3):  2.2 ms ± 0.1 ms    [User: 1.0 ms, System: 0.0 ms]\n",
            "--export-json",
        ),
        ("     name    hz     min     max    mean\n   · total  10,889.31  0.1  2.6  0.1\n", "--outputJson"),
        ("Name (time in us)   Min   Max\ntest_total   1.5   2.5\n", "--benchmark-json"),
        ("Benchmark   Mode  Cnt  Score   Error  Units\nQueue.offer  avgt  5  1.5 ± 0.1  ns/op\n", "-rf json"),
        ("total: Mean +- std dev: 1.5 us +- 0.1 us\n", "-o FILE"),
        ("      |  time  |  mean\n  add |  1.5  |  2.5\n\nTimes are in microseconds (us).\n", "pickle.dump"),
        ("Target,Job_Id,Measurement_Nanoseconds,Measurement_Value\nCart.Total,a,900,9\n", "--exporters json"),
        ('{"version": 1, "metadata": {"catch2-version": "3.8.0"}}', "--reporter xml"),
        ('{ "type": "bench", "name": "total", "median": 5, "deviation": 1 }\n', "--format pretty"),
    ],
)
def test_a_form_that_is_not_read_names_the_tools_flag(text, flag):
    with pytest.raises(PacelineError, match=f"does not read; .*{flag}"):
        reading(text)


def test_a_speedup_beside_tritons_providers_is_neither_an_input_nor_a_rate():
    text = "N,Triton (GB/s),Torch (GB/s),Speedup\n256,12.0,9.6,1.25\n"
    assert values(text) == {"Triton [N=256] (bandwidth)": 12e9, "Torch [N=256] (bandwidth)": 9.6e9}


def test_vllms_figures_are_kept_beside_the_failure_of_a_few_requests():
    run = {"model_id": "m", "request_throughput": 4.5}
    assert values(run | {"completed": 999, "failed": 1}) == {"m": None, "m (request_throughput)": 4.5}
    assert values(run | {"completed": 900, "failed": 100}) == {"m": None}


def test_a_scripts_own_latencies_are_not_taken_for_vllms_seconds():
    with pytest.raises(PacelineError, match="unknown format"):
        reading({"avg_latency": 12.5, "latencies": [12, 13]})


def test_benchmarkdotnets_markdown_does_not_make_a_parameter_of_what_was_allocated():
    with pytest.raises(PacelineError, match="--exporters json"):
        reading("| Method | Mean | Error | Allocated |\n|---|---|---|---|\n| Sha | 7.7 us | 0.1 us | 112 B |\n")
