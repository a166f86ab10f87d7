"""Causes in suites that a tool runs, with the real profilers. Each slowdown is several times what noise could be."""

import shutil
from pathlib import PurePath

import pytest

from paceline_worker.profiling import perf
from paceline_worker.profiling.source_outline import SourceOutline
from tests.support.declared import NEEDS_CRITERION, NEEDS_GO, NEEDS_GOOGLE_BENCHMARK, DeclaredProject
from tests.support.projects.tools import CARGO_FILES, CRITERION_MAIN

NEEDS_PERF = pytest.mark.skipif(bool(perf.hindrance()), reason="perf does not work here")
NEEDS_VALGRIND = pytest.mark.skipif(not shutil.which("valgrind"), reason="Valgrind is not installed")

# In each library the head's `total` calls the untouched `mix` in one more line, and a comment moves all lines.
GO = """package shop
func mix(x, n int) int {
    for i := 0; i < n; i++ { x = x*31 + i }
    return x
}
func Total(x int) int {
    x = mix(x, 1000)
    x = mix(x, 9000) // new
    return x
}
"""
GO_SUITE = """package shop
import "testing"
var kept int
func BenchmarkTotal(b *testing.B) {
    for i := 0; i < b.N; i++ { kept = Total(i) }
}
"""
CPP = """namespace shop {
static unsigned mix(unsigned x, unsigned n) {
    for (unsigned i = 0; i < n; i++) x = x * x + i;
    return x;
}
unsigned total(unsigned x) {
    x = mix(x, 1000);
    x = mix(x, 9000); // new
    return x;
}
}
"""
CPP_SUITE = """#include <benchmark/benchmark.h>
namespace shop { unsigned total(unsigned); }
void total(benchmark::State& state) {
    for (auto _ : state) benchmark::DoNotOptimize(shop::total(3));
}
BENCHMARK(total);
BENCHMARK_MAIN();
"""
RUST = """fn mix(mut x: u32, n: u32) -> u32 {
    for i in 0..n { x = x.wrapping_mul(x).wrapping_add(i) }
    x
}
pub fn total(mut x: u32) -> u32 {
    x = mix(x, 1000);
    x = mix(x, 9000); // new
    x
}
"""
RUST_SUITE = 'group.bench_function("total", |b| b.iter(|| shop::total(criterion::black_box(3))));'
PYTHON = """import time
def load():
    time.sleep(0.01)
    time.sleep(0.3)  # new
load()
"""


def slowed(project, file, head, others=None):
    """The top cause of the time's regression, which must be the new line, and the notes."""
    base = "".join(line for line in head.splitlines(keepends=True) if "new" not in line)
    head = ("# Moved.\n" if file.endswith(".py") else "// Moved.\n") + head
    project.commit({file: base, **(others or {})})
    project.commit({file: head})
    measured = project.ab(most_pairs=12, explains=True)
    [result] = [one for one in measured.results.values() if one.metric == "time"]
    assert result.causes, measured.notes
    cause = result.causes[0]
    assert (cause.file, cause.changed, cause.share > 0.7) == (file, True, True)
    assert "new" in head.splitlines()[cause.line - 1]
    return cause, measured.notes


@NEEDS_GO
def test_go_is_explained_by_its_own_profile(tmp_path):
    project = DeclaredProject(tmp_path, harness="go", command="go test -trimpath ./...")
    cause, _ = slowed(project, "shop.go", GO, {"go.mod": "module example.org\ngo 1.18", "shop_test.go": GO_SUITE})
    assert (cause.function, cause.callee.function) == ("shop.Total", "shop.mix")


@NEEDS_GOOGLE_BENCHMARK
@pytest.mark.parametrize(
    "profiler",
    [pytest.param("perf", marks=[pytest.mark.perf, NEEDS_PERF]), pytest.param("Callgrind", marks=NEEDS_VALGRIND)],
)
def test_cpp_is_explained_through_what_was_inlined(tmp_path, monkeypatch, profiler):
    if profiler == "Callgrind":
        monkeypatch.setattr(perf, "NAME", "no-such-perf")
    build = "mkdir -p out && c++ -O2 -g -o out/bench bench/main.cc shop.cc -lbenchmark -lpthread"
    project = DeclaredProject(tmp_path, harness="google-benchmark", build=build, command="out/bench")
    cause, notes = slowed(project, "shop.cc", CPP, {"bench/main.cc": CPP_SUITE})
    assert (cause.function, cause.callee.function) == ("shop::total", "shop::mix")
    assert any("instructions stand in for time" in note for note in notes) == (profiler == "Callgrind")


@pytest.mark.slow
@NEEDS_CRITERION
@pytest.mark.perf
@NEEDS_PERF
def test_rust_is_explained(tmp_path):
    project = DeclaredProject(tmp_path, harness="criterion", command="cargo bench --offline")
    suite = {"benches/prices.rs": CRITERION_MAIN.replace("BENCHMARKS", RUST_SUITE)}
    assert slowed(project, "src/lib.rs", RUST, CARGO_FILES | suite)[0].function == "total"


@pytest.mark.slow
def test_a_slower_import_is_explained_in_a_whole_process(tmp_path):
    # Nothing of ours may get into either stream.
    command = "python -c 'print(1)' 2>&1 | python -c 'assert int(input()) == 1; import shop'"
    project = DeclaredProject(tmp_path, harness="process", command=command)
    assert slowed(project, "shop.py", PYTHON)[0].function == "load"


@pytest.mark.slow
@pytest.mark.parametrize(("seconds", "said"), [(300, "cannot be profiled: KeyError"), (0, "unexplained")])
def test_the_verdict_outlasts_a_profiler_that_fails_or_has_no_time(tmp_path, monkeypatch, seconds, said):
    monkeypatch.setattr(perf, "hindrance", lambda: {}["anything"])
    project = DeclaredProject(tmp_path, harness="process", command="sh run.sh")
    for pause in (0.01, 0.2):
        project.commit({"run.sh": f"sleep {pause}"})
    measured = project.ab(most_pairs=12, explains=True, explaining_budget=seconds)
    assert (measured.verdicts["own"], said in measured.notes[-1]) == ("regression", True)


@pytest.mark.parametrize(
    ("file", "source", "names"),
    [
        ("a.go", "package p\nfunc (s *Set[T]) Add(x T) {}\nfunc New() {}", ["p.(*Set).Add", "p.New"]),
        ("a.h", "namespace n { template <class T> struct S { T* get() const {} }; }", ["n::S::get"]),
        ("a.cc", "int& S<T>::operator<(int) {}\nint declared();", ["S::operator<"]),
        ("a.rs", "mod m { impl<T> Drop for S<T> { fn drop(&mut self) {} } }", ["m::<S as Drop>::drop"]),
    ],
)
def test_functions_are_named_as_their_language_names_them(file, source, names):
    assert [span.name for span in SourceOutline(source.encode(), PurePath(file)).spans] == names


def test_a_benchmarks_set_up_is_told_from_its_timed_lines():
    body = ["prepare()", "b.ResetTimer()", "work()", "b.StopTimer()", "check()", "b.StartTimer()", "more()"]
    source = "\n".join(["package p", "func BenchmarkIt(b *testing.B) {", *body, "}"])
    outline = SourceOutline(source.encode(), PurePath("a_test.go"))
    untimed = [text for number, text in enumerate(body, 3) if outline.is_untimed(number) and "Timer" not in text]
    assert untimed == ["prepare()", "check()"]
