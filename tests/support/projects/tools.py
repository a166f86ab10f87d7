"""The projects of the harnesses whose suites are declared with a command."""

import sys

from tests.support.projects import Project


def _declared(harness, command, build=""):
    return f'[suites.speed]\nharness = "{harness}"\ncommand = "{command}"\n' + (f'build = "{build}"' if build else "")


_GO = """
package shop

import ("testing"; "time")

func BenchmarkSpend(b *testing.B) {
    b.Run("é one", func(b *testing.B) {
        time.Sleep(time.Duration(b.N) * time.Millisecond)
        b.ReportMetric(250, "ns/op")
        b.ReportMetric(7, "widgets/op")
    })
}
func BenchmarkBroken(b *testing.B) { b.Fatal("never worked") }
func BenchmarkSkipped(b *testing.B) { b.Skip() }
"""
GO = Project(
    {
        "go.mod": "module example.org\ngo 1.18",
        "shop/shop_test.go": _GO,
        "paceline.toml": _declared("go", "go test -cpu 2 ./..."),
    },
    suite="speed",
    plain="go test -cpu 2 -bench . -benchtime 10ms ./... > ../output; true",
    failed={"BenchmarkBroken-2 [package=example.org/shop]"},
    steady={f"BenchmarkSpend/é_one-2 [package=example.org/shop]{metric}" for metric in ("", " (widgets/op)")},
)

_CPP = """
#include <benchmark/benchmark.h>

void spend(benchmark::State& state) {
    for (auto _ : state) state.SetIterationTime(state.range(0) * 1e-3);
    state.counters["widgets"] = 7;
}
void broken(benchmark::State& state) { state.SkipWithError("never worked"); }

BENCHMARK(spend)->Arg(1)->Arg(2)->UseManualTime();
BENCHMARK(broken);
BENCHMARK_MAIN();
"""
_BUILD = "mkdir -p out && c++ -o out/bench bench.cc -lbenchmark -lpthread"
GOOGLE_BENCHMARK = Project(
    {"bench.cc": _CPP, ".gitignore": "out", "paceline.toml": _declared("google-benchmark", "out/bench", _BUILD)},
    suite="speed",
    plain=f"{_BUILD} && out/bench --benchmark_format=json > ../output",
    failed={"broken"},
    steady={"spend/1/manual_time", "spend/2/manual_time", "spend/2/manual_time (widgets)"},
)

CRATES = "/usr/share/cargo/registry"  # Where Debian puts the crates that it packages.
CARGO_FILES = {
    "Cargo.toml": """
[package]
name = "shop"
version = "0.1.0"
edition = "2021"
[dev-dependencies]
criterion = "*"
[[bench]]
name = "prices"
harness = false
[profile.bench]
opt-level = 0
""",
    ".cargo/config.toml": f'[source.crates-io]\nreplace-with = "local"\n[source.local]\ndirectory = "{CRATES}"\n',
}
CRITERION_MAIN = """
use criterion::{criterion_group, criterion_main, Bencher, Criterion};
use std::time::Duration;

fn spend(b: &mut Bencher, micros: u64) {
    b.iter_custom(|count| {
        std::thread::sleep(Duration::from_micros(50 * count)); // The count is chosen by the real clock.
        Duration::from_micros(micros * count)
    })
}

fn all(c: &mut Criterion) {
    let mut group = c.benchmark_group("shop");
    group.warm_up_time(Duration::from_millis(1)).measurement_time(Duration::from_millis(10));
    BENCHMARKS
}

criterion_group!(benches, all);
criterion_main!(benches);
"""
_RUST = 'group.bench_function("é one", |b| spend(b, 250)); group.bench_function("broken", |_| panic!("never worked"));'
CRITERION = Project(
    {
        **CARGO_FILES,
        ".gitignore": "target\nCargo.lock",
        "src/lib.rs": "",
        "benches/prices.rs": CRITERION_MAIN.replace("BENCHMARKS", _RUST),
        "paceline.toml": _declared("criterion", "cargo bench"),
    },
    suite="speed",
    plain="cargo bench --bench prices -- --noplot > ../output; true",
    failed={"shop/broken"},
    steady={"shop/é one"},
)

_WRITES = """cat > "$1" <<END
BenchmarkSpend 1 250 ns/op 3 allocs/op
--- FAIL: BenchmarkBroken
END
"""
COMMAND = Project(
    {"bench.sh": _WRITES, "paceline.toml": _declared("command", "sh bench.sh {out}")},
    suite="speed",
    plain="sh bench.sh ../output",
    failed={"BenchmarkBroken"},
    steady={"BenchmarkSpend", "BenchmarkSpend (allocs/op)"},
)

# No tool has a format for this, so a project would have timed its command with a script of its own.
_TIMES = """
import json, resource, subprocess, time

began = time.perf_counter()
subprocess.run(["sh", "start.sh"], check=True)
seconds, used = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
figures = [("time", "s", seconds), ("cpu_time", "s", used.ru_utime), ("peak_rss", "KiB", used.ru_maxrss)]
results = [{"name": "speed", "metric": metric, "unit": unit, "samples": [value]} for metric, unit, value in figures]
print(json.dumps({"format": 1, "results": results}))
"""
PROCESS = Project(
    {"start.sh": "true", "times.py": _TIMES, "paceline.toml": _declared("process", "sh start.sh")},
    suite="speed",
    plain=f"{sys.executable} times.py > ../output",
    failed=set(),
    steady=set(),
)
