"""pytest suites, unchanged, through `run` and `ab`. A clock that the code winds on keeps noise out."""

import itertools
import json
import shutil
import socket
import textwrap
from types import SimpleNamespace

import pytest

from tests.support.git import ScratchRepository
from tests.support.measuring import CLOCK, QUICK, paceline, results_in, write_files

CONFTEST = """
import pytest

def log(text):
    with open("log", "a") as file:
        print(text, file=file)

def pytest_addoption(parser):
    parser.addoption("--size", default="1")

@pytest.fixture(scope="session", autouse=True)
def session():
    log("session up")
    yield
    log("session down")

@pytest.fixture(scope="module")
def module(request):
    log(f"{request.module.__name__} up")
    yield
    log(f"{request.module.__name__} down")

@pytest.fixture
def size(request):
    return int(request.config.getoption("--size"))

@pytest.fixture
def wrapped(benchmark):
    return benchmark
"""
TESTS = """
import ctypes, gc, sys, time
import pytest
import helpers
from clock import now, spend

timed = pytest.mark.benchmark(timer=now)

@timed
@pytest.mark.parametrize("cost", [1, 3], ids=["cheap", "dear"])
def test_call(benchmark, module, size, cost):
    calls = []
    result = benchmark(lambda scale: calls.append(spend(scale * cost)) or len(calls), scale=size)
    benchmark.extra_info["rate"] = 1 / benchmark.stats.stats.mean
    assert result == len(calls) > 2
    assert benchmark.stats["median"] == pytest.approx(size * cost / 1000)
    assert helpers.FOLDER == "benchmarks" and "torch" not in sys.modules

class TestForms:
    @timed
    def test_decorator(self, benchmark, module):
        @benchmark
        def result():
            assert gc.isenabled()
            return spend(4)
        assert result == 4

    @timed
    def test_pedantic(self, benchmark):
        stock, torn_down = list(range(252)), []
        def setup():
            spend(1000)
            return (stock.pop(),), {}
        last = benchmark.pedantic(
            lambda item: spend(5) and item, setup=setup, teardown=torn_down.append, rounds=251, warmup_rounds=1
        )
        assert (last, stock, len(torn_down)) == (0, [], 252)

    @timed
    def test_iterations(self, benchmark):
        calls = []
        assert benchmark.pedantic(lambda: calls.append(1) or spend(6), rounds=3, iterations=10) == 6
        assert len(calls) == 31

@pytest.mark.benchmark(timer=now, disable_gc=True)
def test_without_gc(wrapped):
    wrapped(lambda: spend(7 if gc.isenabled() else 8))

@pytest.mark.benchmark
def test_marked(size):
    time.sleep(0.002)

def test_no_benchmark():
    open("ran", "w")

def test_fails_afterwards(benchmark):
    assert benchmark(len, "abc") == 4

def test_raises(benchmark):
    benchmark(int, "x")

def test_crashes(benchmark):
    benchmark(ctypes.string_at, 0)

def test_unknown_fixture(benchmark, nowhere): ...

def test_fails_later(benchmark):
    benchmark([1, 2].pop)

@pytest.mark.skipif(True, reason="needs a simulator")
def test_skipped(benchmark): ...

@pytest.mark.xfail(reason="known")
def test_expected(benchmark):
    benchmark([1, 2].pop)

def test_forgets(benchmark): ...

@timed
def test_after_the_faults(benchmark):
    benchmark(spend, 9)
"""
FILE = "benchmarks/test_a.py"


def run(folder, *arguments):
    done = paceline(folder, "run", *QUICK, "--out=out.json", *arguments)
    assert done.returncode == 0, done.stderr
    return SimpleNamespace(folder=folder, notes=done.stderr, results=results_in(folder / "out.json"))


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pytest")
    files = {
        "pytest.ini": "[pytest]\naddopts = --benchmark-disable -x -n 2 --strict-markers",
        "clock.py": CLOCK,
        "helpers.py": "FOLDER = 'top'",
        "benchmarks/helpers.py": "FOLDER = 'benchmarks'",
        "benchmarks/conftest.py": CONFTEST,
        FILE: TESTS,
        "benchmarks/test_b.py": "import absent\ndef test_b(benchmark): ...",
        "benchmarks/test_c.py": "import pytest\npytest.importorskip('absent')\ndef test_c(benchmark): ...",
        "benchmarks/test_unit.py": "import absent",
    }
    write_files(folder, files)
    return run(folder, "benchmarks", "--harness-arg=--size=2")


@pytest.mark.parametrize(
    ("test", "milliseconds"),
    [
        ("test_call[cheap]", 2),
        ("test_call[dear]", 6),
        ("TestForms::test_decorator", 4),
        ("TestForms::test_pedantic", 5),
        ("TestForms::test_iterations", 6),
        ("test_without_gc", 8),
        ("test_after_the_faults", 9),
    ],
)
def test_each_form_of_the_fixture_times_the_function_alone(measured, test, milliseconds):
    result = measured.results[f"{FILE}::{test}"]
    assert (result.error, result.params, result.value) == (None, {}, pytest.approx(milliseconds / 1000))


def test_a_marked_test_is_timed_whole_and_a_plain_one_is_not_run(measured):
    assert measured.results[f"{FILE}::test_marked"].value >= 0.002
    assert not (measured.folder / "ran").exists()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        (f"{FILE}::test_fails_afterwards", "AssertionError: assert 3 == 4"),
        (f"{FILE}::test_raises", "ValueError: invalid literal"),
        (f"{FILE}::test_crashes", "SIGSEGV"),
        (f"{FILE}::test_unknown_fixture", "fixture 'nowhere' not found"),
        (f"{FILE}::test_fails_later", "IndexError: pop from empty list"),
        ("benchmarks/test_b.py", "No module named 'absent'"),
    ],
)
def test_a_failure_is_a_result_that_ends_with_its_cause(measured, name, cause):
    error = measured.results[name].error
    assert cause in error.splitlines()[-1]
    assert not any(machinery in error for machinery in ("_pytest", "pluggy", "paceline_worker"))


def test_a_crash_shows_where_it_happened_however_long_the_stack_around_it_is(measured):
    error = measured.results[f"{FILE}::test_crashes"].error
    assert error.startswith("Fatal Python error: Segmentation fault")
    assert error.splitlines()[-2].endswith("in string_at")


def test_skips_are_told_with_their_reasons_and_have_no_result(measured):
    assert len(measured.results) == 14
    for notice in (
        "test_skipped: needs a simulator",
        "test_expected: it is expected to fail known",
        "test_forgets: it runs to its end without calling",
        "test_c.py: could not import 'absent'",
        "test_unit.py cannot be imported",
    ):
        assert notice in measured.notes


def test_wider_fixtures_are_set_up_once_and_torn_down_in_order(tmp_path):
    test = "def test_{}(benchmark, module):\n    benchmark(int)\n"
    write_files(
        tmp_path, {"conftest.py": CONFTEST, "test_a.py": test.format(1) + test.format(2), "test_b.py": test.format(3)}
    )
    run(tmp_path, ".")
    events = ["session up", "test_a up", "test_a down", "test_b up", "test_b down", "session down"]
    assert (tmp_path / "log").read_text().splitlines() == events


def test_names_are_those_of_a_run_from_the_top_unless_the_suite_declares_otherwise(tmp_path):
    declared = """
        [suites.inside]
        path = "benchmarks"
        cwd = "benchmarks"
        rename = { "^test_a.py::" = "old/" }
        statistic = "mean"
    """
    ScratchRepository.create(tmp_path)
    write_files(tmp_path, {FILE: "def test_one(benchmark):\n    benchmark(int)", "paceline.toml": declared})
    assert list(run(tmp_path / "benchmarks", "test_a.py").results) == [f"{FILE}::test_one"]
    [(name, result)] = run(tmp_path, "inside").results.items()
    assert (name, len(result.samples)) == ("old/test_one", 1)


def test_a_folder_with_timers_too_stays_a_timer_suite_and_says_so(tmp_path):
    timer = "from torch.utils.benchmark import Timer\ndef bench_timer():\n    return Timer('pass')"
    tests = "def bench_own(benchmark):\n    benchmark(int)"
    write_files(
        tmp_path, {"b/timers.py": timer, "b/test_b.py": tests, "pytest.ini": "[pytest]\npython_functions = bench_"}
    )
    both = run(tmp_path, "b")
    assert (list(both.results), "give --harness pytest" in both.notes) == (["timer"], True)
    assert list(run(tmp_path, "b", "--harness=pytest").results) == ["b/test_b.py::bench_own"]


def test_the_fixture_is_there_without_pytest_benchmark(tmp_path):
    write_files(tmp_path, {"test_a.py": "def test_one(benchmark):\n    benchmark(int)"})
    without = ["--harness-arg=-pno:benchmark", "--harness-arg=-pno:codspeed"]
    assert run(tmp_path, "test_a.py", *without).results["test_a.py::test_one"].samples


@pytest.mark.parametrize(
    ("conftest", "flags", "message"),
    [
        ("", ["--harness-arg=--nonsense"], "unrecognized arguments: --nonsense"),
        ("", ["--harness-arg=-k", "--harness-arg=other"], "finds no benchmark"),
        ("import lib._C", [], "No module named 'lib' (if a build makes it, give the command with --build)"),
    ],
)
def test_a_suite_that_cannot_start_says_why(tmp_path, conftest, flags, message):
    write_files(tmp_path, {"b/test_a.py": "def test_one(benchmark): ...", "b/conftest.py": conftest})
    done = paceline(tmp_path, "run", "b", *QUICK, *flags)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


@pytest.mark.slow
def test_instruments_read_a_test_that_uses_torch_and_leave_its_setup_out(tmp_path):
    tests = """
        import torch
        def test_add(benchmark):
            x = torch.ones(1000)
            benchmark(torch.add, x, x)
        def test_fresh(benchmark):
            benchmark.pedantic(torch.clone, setup=lambda: ((torch.ones(10**6)[:500],), {}), rounds=3)
    """
    write_files(tmp_path, {"test_a.py": tests})
    results = run(tmp_path, "test_a.py", "--instrument=memory", "--instrument=operators", "--stress=2").results
    assert [results[f"test_a.py::test_{name} (peak_memory)"].value for name in ("add", "fresh")] == [4000, 2000]
    assert results["test_a.py::test_add"].attachments["operators"]["aten::add"]["calls"] == 1
    assert results["test_a.py::test_add [stress_threads=2] (throughput)"].value > 0


def test_ab_takes_turns_under_the_heads_tests_and_tells_each_kind_of_row(tmp_path):
    tests = """
        import os, socket, pytest, lib
        from clock import now, spend
        pytestmark = pytest.mark.benchmark(timer=now)

        @pytest.mark.parametrize("name", lib.COSTS)
        def test_cost(benchmark, name):
            assert benchmark(spend, lib.COSTS[name]) < 10

        def test_watched(benchmark):
            log = open(os.environ["WATCH"], "a", buffering=1)
            benchmark(lambda: spend(1) and log.write(lib.SIDE + "\\n"))

        def test_serves(benchmark):
            with socket.create_server(("127.0.0.1", int(os.environ["PORT"]))):
                benchmark(spend, 1)
    """
    broken = "import lib.gone, pytest\ndef test_lost(benchmark):\n    benchmark(int)"
    repository = ScratchRepository.create(tmp_path / "project")
    base = "SIDE, COSTS = 'base', {'same': 1, 'slower': 1, 'wrong': 1}"
    repository.commit("Base", {"clock.py": CLOCK, "lib/__init__.py": base, "lib/gone.py": "", FILE: "stale"})
    repository.git("rm", "lib/gone.py")
    head = "SIDE, COSTS = 'head', {'new': 1, 'same': 1, 'slower': 1.05, 'wrong': 20}"
    repository.commit("Head", {"lib/__init__.py": head, FILE: textwrap.dedent(tests), "benchmarks/test_b.py": broken})
    with socket.create_server(("127.0.0.1", 0)) as free:
        variables = {"WATCH": str(tmp_path / "watch"), "PORT": str(free.getsockname()[1])}
    done = paceline(
        repository.folder, "ab", "--no-explain", "HEAD~", "HEAD", "benchmarks", "--json", "--budget=600", **variables
    )
    assert done.returncode == 1, done.stderr
    rows = {row["name"].partition("::")[2]: row for row in json.loads(done.stdout)["rows"]}
    assert {name: row["verdict"] for name, row in rows.items()} == {
        "test_cost[new]": "added",
        "test_cost[same]": "unchanged",
        "test_cost[slower]": "regression",
        "test_cost[wrong]": "failure",
        "test_watched": "unchanged",
        "test_serves": "unchanged",
        "test_lost": "failure",
    }
    assert rows["test_cost[slower]"]["change"] == pytest.approx(0.05)
    sides = (tmp_path / "watch").read_text().split()
    assert sum(one != next_one for one, next_one in itertools.pairwise(sides)) >= 4 * 3


def test_the_clock_waits_for_a_gpu_and_locks_it(tmp_path):
    """Against a stand-in for torch, whose GPU does its work only when it is waited for."""
    cuda = """
        import clock
        QUEUED, WAITED_FOR = [], set()
        is_initialized = lambda: True
        device_count = lambda: 2
        memory_stats = lambda gpu: {}
        memory_allocated = lambda gpu: gpu
        get_device_properties = lambda gpu: type("Properties", (), {"uuid": f"number-{gpu}"})
        empty_cache = lambda: None
        def synchronize(gpu):
            WAITED_FOR.add(gpu)
            while QUEUED:
                clock.spend(QUEUED.pop())
    """
    test = """
        import clock, pytest, torch
        @pytest.mark.benchmark(timer=clock.now)
        def test_kernel(benchmark):
            benchmark(torch.cuda.QUEUED.append, 3)
            assert torch.cuda.WAITED_FOR == {1}
    """
    torch = "from . import cuda\n__version__ = '2'\nclass version:\n    cuda = '13.0'"
    write_files(tmp_path, {"torch/__init__.py": torch, "torch/cuda.py": cuda, "clock.py": CLOCK, "test_a.py": test})
    done = paceline(tmp_path, "run", "test_a.py", *QUICK, "--out=out.json", PACELINE_LOCKS=str(tmp_path))
    assert done.returncode == 0, done.stderr
    assert results_in(tmp_path / "out.json")["test_a.py::test_kernel"].value == pytest.approx(0.003)
    assert [lock.name for lock in tmp_path.glob("*.lock")] == ["paceline-GPU-number-1.lock"]


@pytest.mark.gpu
def test_on_a_real_gpu_a_test_that_does_not_wait_is_timed_with_its_kernels(tmp_path):
    if not shutil.which("nvidia-smi") or not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("there is no CUDA device")
    test = "import torch\ndef test_mm(benchmark):\n    a = torch.ones(4096, 4096).cuda()\n    benchmark(torch.mm, a, a)"
    write_files(tmp_path, {"test_a.py": test})
    results = run(tmp_path, "test_a.py", "--instrument=cuda_time").results
    on_device = results["test_a.py::test_mm (cuda_time)"].value
    assert results["test_a.py::test_mm"].value == pytest.approx(on_device, rel=0.5)
