"""The `google-benchmark` harness, with the real library. Benchmarks set their own time, so no noise enters."""

import pytest

from paceline.errors import PacelineError
from tests.support.declared import NEEDS_GOOGLE_BENCHMARK, DeclaredProject, series_of

pytestmark = NEEDS_GOOGLE_BENCHMARK

BENCHMARKS = r"""
#include <benchmark/benchmark.h>
#include <cstdio>
#include <cstdlib>

extern double price;
extern bool is_open;

void spend(benchmark::State& state, double seconds) { for (auto _ : state) state.SetIterationTime(seconds); }

int main(int argc, char** argv) {
    if (!is_open) { std::fputs("the shop is closed\n", stderr); return 3; }
    if (std::getenv("CHATTY")) std::puts("Welcome");
    auto add = [](const char* name, void (*run)(benchmark::State&)) {
        return benchmark::RegisterBenchmark(name, run)->UseManualTime();
    };
    add("price", [](benchmark::State& state) { spend(state, price); state.counters["items"] = 7; });
    add("odd<a[1]{2}>(b|c) '$(touch x)' \\^+", [](benchmark::State& state) { spend(state, SCALE); })->Arg(8);
    add("twin", [](benchmark::State& state) { spend(state, 1); });
    add("twin", [](benchmark::State& state) { spend(state, 2); });
    add("repeated", [](benchmark::State& state) { spend(state, 3); })->Repetitions(3);
    add("counted", [](benchmark::State& state) { spend(state, 1e-3); state.counters["n"] = state.iterations(); });
    add("errs", [](benchmark::State& state) { state.SkipWithError("no till"); });
    add("z_crashes", [](benchmark::State& state) { if (price > 1) std::abort(); spend(state, 1); });
    benchmark::Initialize(&argc, argv);
    if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
    benchmark::RunSpecifiedBenchmarks();
}
"""
BUILD = "mkdir -p out && c++ -o out/bench bench/main.cc shop.cc -lbenchmark -lpthread"
ODD = "odd<a[1]{2}>(b|c) '$(touch x)' \\^+/8/manual_time"


def library(price, is_open="true"):
    """It includes the library's header, as code with benchmarks of its own does, and must not be laid over the base."""
    return f"#if 0\n#include <benchmark/benchmark.h>\n#endif\ndouble price = {price}; bool is_open = {is_open};"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cpp")
    project = DeclaredProject(folder, harness="google-benchmark", build=BUILD, command="CHATTY=1 out/bench")
    project.commit({"shop.cc": library(1, "false"), "bench/main.cc": BENCHMARKS.replace("SCALE", "5")})
    project.commit({"shop.cc": library(1), "bench/main.cc": BENCHMARKS.replace("SCALE", "4")})
    project.commit({"shop.cc": library(1.1), "bench/main.cc": BENCHMARKS.replace("SCALE", "5")})
    return project


def test_run_gives_the_series_of_an_upload(project):
    declared = {"args": ["--benchmark_filter=-crashes"], "rename": ["/manual_time", ""]}
    measured = project.run(declared, rounds=2, min_samples=2, seconds_each=0.2)
    uploaded = project.uploaded("out/bench --benchmark_filter=-crashes --benchmark_format=json", **declared)
    assert series_of(measured.results.values()) == series_of(uploaded)
    for result in uploaded:
        if result.metric == "time":
            own = measured.results[str(result.identity)]
            assert (own.value, own.error) == (pytest.approx(result.value), result.error)
    assert 100 <= measured.results["counted (n)"].value < 500  # For 0.1 s, and not for the library's own 0.5 s.
    assert project.untracked() == ["?? out/"]
    assert not [note for note in measured.notes if "Welcome" in note]


def test_the_heads_benchmarks_measure_both_sides(project):
    measured = project.ab(patterns=["price", "odd", "errs", "crashes"])
    assert {name: verdict for name, verdict in measured.verdicts.items() if not name.endswith("(cpu_time)")} == {
        "price/manual_time": "regression",
        "price/manual_time (items)": "unchanged",
        ODD: "unchanged",
        "errs/manual_time": "trunk",
        "z_crashes/manual_time": "failure",
    }
    assert measured.verdicts["z_crashes/manual_time (cpu_time)"] == "failure"
    assert not (project.folder / "x").exists()


def test_a_program_that_fails_only_at_the_head_fails_under_the_bases_names(project):
    measured = project.ab("HEAD", "HEAD~2", patterns=["odd"])
    assert measured.verdicts == {ODD: "failure", f"{ODD} (cpu_time)": "failure"}
    assert measured.results[ODD].error == "the shop is closed (the benchmark exited with status 3)"


def test_says_what_is_missing(project):
    with pytest.raises(PacelineError, match=r"own cannot list .*not found.*declare the suite's `build`"):
        project.run({"build": None, "command": "unbuilt/bench"})
    suite = project.suite(build="CXX=c++ no-such-make -j")
    assert "runs no-such-make, which is not on the PATH" in suite.harness.missing(suite)
    assert suite.harness.missing(project.suite()) is None
