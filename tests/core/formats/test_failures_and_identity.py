"""In every format, a log that says it failed is a failure, and the file's own words tell namesakes apart."""

import json

import pytest

from paceline.errors import PacelineError
from tests.support.formats import SAMPLES, errors, reading, sample, values

TRACEBACK = (
    'Traceback (most recent call last):\n  File "a.py", line 9, in <module>\n    run(1, 2)\nRuntimeError: CUDA error'
)
CRASHES = {
    TRACEBACK: "RuntimeError: CUDA error",
    "\n".join(f"[rank1]: {line}" for line in TRACEBACK.splitlines()): "RuntimeError: CUDA error",
    "Killed": "Killed",
    "ci.sh: line 4:  2211 Segmentation fault      (core dumped) ./bench": "Segmentation fault",
    "terminate called after throwing an instance of 'std::bad_alloc'\n  what():  no memory": "no memory",
    'error: could not compile `shop` (bench "cart") due to 1 previous error': "could not compile",
    "##[error]The operation was canceled.": "canceled",
    "slurmstepd: error: *** JOB 7 ON gpu1 CANCELLED AT 10:00 DUE TO TIME LIMIT ***": "TIME LIMIT",
}
GO = "goos: linux\npkg: shop\nBenchmarkAdd-4 \t 100 \t 5 ns/op\n"


@pytest.mark.parametrize("name", [name for name in SAMPLES if not name.endswith((".json", "v3.jsonl"))])
def test_a_crash_after_any_output_is_a_failure_beside_its_results(name):
    healthy = values(sample(name))
    for crash, cause in CRASHES.items():
        log = f"{sample(name).decode()}{crash}\n"
        assert values(log).items() > healthy.items(), crash
        assert any(cause in error for error in errors(log).values()), crash


@pytest.mark.parametrize("name", ["rust-criterion.txt", "triton.txt"])
def test_each_kind_of_ending_is_a_failure(name):
    for ending in (
        "zsh: killed     ./bench",
        "/bin/sh: line 1: 1234 Killed ./bench",
        "run.sh: line 3: ./bench: No such file or directory",
        "./bench: error while loading shared libraries: libcudart.so.12",
        "RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB",
        "Memory access fault by GPU node-1 (Agent handle: 0x1)",
        'bench.cu(12): error: identifier "x" is undefined',
        "TypeError: x is not a function\n    at Object.<anonymous> (a.js:1:7)",
        " 50%|█████     | 1/2 [00:01<00:01,  1.0s/it]Killed",
        f" 50%|█████     | 1/2 [00:01<00:01,  1.0s/it]{TRACEBACK}",
        "\n".join(f"(EngineCore_0 pid=12) {line}" for line in TRACEBACK.splitlines()),
        "1/1 Test #1: bench ....................***Timeout 1500.01 sec",
        "Too long with no output (exceeded 10m0s): context deadline exceeded",
        "error Command failed with exit code 1.",
        "command terminated with exit code 137",
        "exit status 0xc0000005",
    ):
        assert errors(f"{sample(name).decode()}{ending}\n"), ending


@pytest.mark.parametrize("name", ["rust-criterion.txt", "triton.txt"])
def test_harmless_lines_are_no_failure(name):
    for line in (
        "Node.js v20.11.0",
        "Aborted  12",
        "CUDA error: no error",
        "make: *** [clean] Error 1 (ignored)",
        "srun: error: ioctl(TIOCGWINSZ): Inappropriate ioctl for device",
        "Process finished with exit code 0",
        "exit status 0x0",
        f"Exception ignored in: <function Pool.__del__>\n{TRACEBACK}",
    ):
        assert not errors(f"{line}\n{sample(name).decode()}"), line


def test_a_benchmark_may_be_named_as_a_failure_is():
    assert values("name,time_ms\nexit 1,2\nexit code 1,4\n") == {"exit 1": 0.002, "exit code 1": 0.004}
    assert values("Terminated              time:   [1 ns 2 ns 3 ns]\n") == {"Terminated": 2e-9}


def test_what_a_run_that_passed_has_printed_is_no_failure():
    passed = f"{GO}signal: killed\nBenchmarkSum-4 \t exit status 1\n 100 \t 7 ns/op\nPASS\nok  \tshop\t1.2s\n"
    assert list(values(passed).values()) == [5e-9, 7e-9]
    assert list(errors(f"{passed}Killed\n").values()) == ["Killed"]
    assert list(errors(f"{GO}Killed\nPASS\nok  \tother\t0.1s\n").values()) == ["Killed"]
    libtest = (
        "running 1 test\nthread 'a' panicked at a.rs:1:1:\nexpected\ntest a ... bench: 9 ns/iter\ntest result: ok.\n"
    )
    assert values(libtest) == {"a": 9e-9}


def test_libtest_that_ends_before_the_tests_it_announced_has_failed():
    log = "running 3 tests\ntest a ... bench: 9 ns/iter (+/- 1)\n"
    assert errors(log) == {"rust run": "the output ends with 2 tests still to run"}


def test_a_panic_on_a_line_of_progress_is_that_benchmarks():
    log = "a  time:   [1 ns 2 ns 3 ns]\nBenchmarking b: Warming up for 3.0 sthread 'main' panicked at b.rs:1:1:\nboom\n"
    assert errors(log) == {"b": "thread 'main' panicked at b.rs:1:1: boom"}


def test_a_log_of_docker_build_is_read():
    log = "".join(f"#12 1.234 {line}\n" for line in f"{GO}panic: boom".splitlines())
    assert list(values(log).values()) == [5e-9, None]


def test_targets_of_one_name_are_told_apart_by_their_crates():
    log = "".join(
        f"Running unittests src/lib.rs (target/release/deps/{crate}-0123456789abcdef)\n"
        f"Running benches/bench.rs (target/release/deps/bench-{time}123456789abcdef)\n"
        f"test parse ... bench: {time} ns/iter (+/- 1)\n"
        for crate, time in (("json", 1), ("yaml", 9))
    )
    assert values(log) == {"parse [target=json/benches/bench.rs]": 1e-9, "parse [target=yaml/benches/bench.rs]": 9e-9}


def test_executables_of_one_name_are_told_apart_by_their_folders():
    log = "".join(
        f"Running /home/ci/build/{folder}/bench\nBenchmark  Time  CPU  Iterations\nBM_Add  {time} ns  1 ns  100\n"
        for folder, time in (("avx", 1), ("sse", 9))
    )
    assert values(log).items() >= {"BM_Add [executable=avx/bench]": 1e-9, "BM_Add [executable=sse/bench]": 9e-9}.items()


def test_an_exit_status_counts_only_where_nothing_explains_it():
    ending = "##[error]Process completed with exit code 101.\n"
    assert list(errors(sample("rust-criterion.txt").decode() + ending)) == ["rust run"]
    assert list(errors(sample("rust.txt").decode() + ending)) == ["cart::tax"]


def test_a_build_that_fails_is_a_failure_with_the_compilers_words():
    log = "error[E0425]: cannot find value `tax`\n --> src/lib.rs:3:9\nerror: could not compile `shop`\n"
    assert errors(log) == {"rust run": "error[E0425]: cannot find value `tax`\nerror: could not compile `shop`"}


def test_a_crash_before_any_result_is_quoted():
    with pytest.raises(PacelineError, match="line 4 says that the run failed: RuntimeError: CUDA error"):
        reading(TRACEBACK)


@pytest.mark.parametrize(
    ("rest", "name", "cause"),
    [
        (
            "panic: boom\n\ngoroutine 7:\nshop.BenchmarkSum.func1(0xc0)\nexit status 2\nFAIL\tshop\t1.2s\n",
            "BenchmarkSum-4",
            "boom",
        ),
        ("BenchmarkSum-4 \tsignal: killed\nFAIL\tshop\t1.2s\n", "BenchmarkSum-4", "killed"),
        ("BenchmarkSum-4 \t\n", "BenchmarkSum-4", "ends before"),
        ("BenchmarkSum-4 \t\nFAIL\tshop\t1.2s\n", "BenchmarkSum-4", "FAIL"),
        ("*** Test killed with quit: ran too long (11m0s).\nFAIL\tshop\t660.0s\nFAIL\n", "shop", "ran too long"),
        ("--- FAIL: TestSum (0.00s)\nFAIL\nFAIL\tshop\t0.1s\n", "shop", "TestSum"),
    ],
)
def test_a_go_package_that_dies(rest, name, cause):
    ((failed, error),) = errors(GO + rest).items()
    assert (failed, values(GO + rest)["BenchmarkAdd-4 [package=shop]"]) == (f"{name} [package=shop]", 5e-9)
    assert cause in error


def test_a_go_package_that_does_not_build_has_the_compilers_words():
    lines = ["# tax [tax.test]\n", "tax/a.go:3:9: undefined: rate\n"]
    ending = "FAIL\ttax [build failed]\n"
    events = [{"ImportPath": "tax", "Action": "build-output", "Output": line} for line in lines]
    events.append({"Action": "output", "Package": "tax", "Output": ending})
    for log in ("".join(lines) + GO + ending, "".join(f"{json.dumps(event)}\n" for event in events)):
        assert errors(log) == {"tax [package=tax]": "FAIL tax [build failed]\ntax/a.go:3:9: undefined: rate"}


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        (
            "Benchmarking b: Warming up for 3 s\nthread 'main' panicked at a.rs:3:9:\nno tax\nerror: bench failed\n",
            "no tax",
        ),
        ("Benchmarking b: Collecting 100 samples in estimated 5 s\n", "ends before"),
        ("test b ... Killed\n", "Killed"),
        (
            "test b ... error: bench failed\nCaused by:\n  process didn't exit successfully: SIGKILL\n",
            "SIGKILL",
        ),
        (
            "test b ... FAILED\n\n---- b stdout ----\nthread 'main' panicked at 'no tax'\ntest result: FAILED.\n",
            "no tax",
        ),
    ],
)
def test_a_rust_benchmark_that_dies(rest, cause):
    ((name, error),) = errors(f"test a ... bench: 5 ns/iter (+/- 1)\n{rest}").items()
    assert name == "b"
    assert cause in error


def test_a_panic_that_the_benchmark_survives_is_no_failure():
    log = "Benchmarking a: Warming up for 3 s\nthread 'worker' panicked at 'caught'\na   time:   [1 ns 2 ns 3 ns]\n"
    assert values(f"{log}Benchmarking a: Collecting 100 samples\n") == {"a": 2e-9}


def test_rust_targets_tell_namesakes_apart_in_any_order():
    def log(**targets):
        return "".join(
            f"     Running benches/{target}.rs (target/release/deps/{target}-0123456789abcdef)\n"
            f"test parse ... bench: {time} ns/iter (+/- 1)\ntest only_{target} ... bench: 1 ns/iter (+/- 1)\n"
            for target, time in targets.items()
        )

    before = values(log(json=2, yaml=4))
    assert before == {"parse [target=json]": 2e-9, "only_json": 1e-9, "parse [target=yaml]": 4e-9, "only_yaml": 1e-9}
    assert values(log(csv=8, yaml=4, json=2)).items() > before.items()


def test_other_formats_tell_namesakes_apart_by_what_they_say():
    rows = [{"name": "a", "family_index": n, "real_time": n, "label": label} for n, label in ((1, "avx"), (2, "neon"))]
    assert values({"benchmarks": rows}) == {"a [label=avx]": 1e-9, "a [label=neon]": 2e-9}
    row = {"benchmark": "a", "mode": "avgt", "primaryMetric": {"score": 1, "scoreUnit": "s/op"}}
    jvms = [row | {"jdkVersion": "21", "jvmArgs": [flag]} for flag in ("-Xint", "-Xcomp")]
    assert list(values(jvms)) == ["a [jvm_args=-Xint, mode=avgt]", "a [jvm_args=-Xcomp, mode=avgt]"]
    go = "BenchmarkA 10 1 ns/op\nok  \tcart\t1.0s\nBenchmarkA 10 2 ns/op\nok  \ttax\t1.0s\n"
    assert values(go) == {"BenchmarkA [package=cart]": 1e-9, "BenchmarkA [package=tax]": 2e-9}


@pytest.mark.parametrize(
    ("content", "is_exact"),
    [
        ([{"name": "train peakRSS", "value": 900, "unit": "MB"}], False),
        ("name,time_s,GPU memory (MiB)\ntrain,1.5,900\n", False),
        ("BenchmarkA 10 2 ns/op 17 B/op\n", False),
        ({"results": [{"name": "a", "metric": "max_rss", "unit": "B", "samples": [9]}]}, False),
        ([{"name": "wheel", "value": 900, "unit": "bytes"}], True),
        ("BenchmarkA 10 2 ns/op 1 allocs/op\n", False),
        ("N,Triton (Memory (MB)),Torch (Memory (MB))\n128,1.5,3\n", False),
    ],
)
def test_memory_that_is_sampled_or_averaged_is_not_exact(content, is_exact):
    assert reading(content).file.results[-1].counts_exactly == is_exact
