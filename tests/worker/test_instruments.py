"""Decorators and instruments, through `paceline run` and `paceline ab`. A few runs serve many tests."""

import pytest

import paceline as library
from paceline.wire import Identity
from paceline_worker.harnesses.python.definition import definition_hash
from paceline_worker.harnesses.python.instruments import instruments_behind
from paceline_worker.measuring.plan import Instruments, Plan, Stress
from tests.support.git import ScratchRepository
from tests.support.measuring import QUICK, paceline, results_in, run_suite, suite_text

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
SUITE = """
    @paceline.grid(size=[2, -1, 3], dtype={"half": torch.float16})
    def bench_grid(size, dtype):
        x = torch.ones(size, dtype=dtype)
        return Timer(f"assert x.shape == ({size},) and x.dtype == torch.float16", globals={"x": x})

    @paceline.devices("cuda", "cpu")
    def bench_device(device):
        open("called", "a").write(device)
        return Timer("pass")

    def bench_plain_cuda():
        yield Timer("pass", label="before cuda")
        yield Timer("torch.ones(1, device='cuda')", label="cuda in statement")
        yield Timer("pass", globals={"x": torch.ones(1).cuda()}, label="cuda in globals")

    @paceline.instruments("memory", "operators", "cuda_time")
    def bench_memory():
        yield Timer("(x + x).sum(); (x * x).sum()", "held = torch.zeros(10**6)", globals={"x": torch.ones(1000)})
        yield Timer("bytearray(10**6)", label="python")

    def bench_own():
        yield paceline.Metric("ratio", 3.5, "x", better="higher", exact=True, params={"level": 9})
        yield paceline.Metric("pid", os.getpid(), better="lower", exact=True)
        yield paceline.Metric("size", -1, "B", better="lower")

    @paceline.stress(threads=4, seconds=2, buckets=[0.005, 60])
    def bench_stress():
        def call():
            assert not torch.is_grad_enabled() and torch.is_autocast_enabled("cpu")
            open("threads", "a").write(f"{threading.current_thread().name}\\n")
            time.sleep(0.01)
        with torch.no_grad(), torch.autocast("cpu"):
            yield call

    @paceline.stress(threads=3, seconds=600)
    def bench_unsafe():
        return Timer("assert threading.current_thread() is threading.main_thread(), 'raced'", globals=globals())
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("instruments")
    done = run_suite(folder, SUITE, "--processes=2", **NO_GPU)
    done.folder = folder
    return done


def test_each_point_of_a_grid_is_a_series_and_fails_alone(run):
    two, broken, three = (run.results[f"grid [dtype=half, size={size}]"] for size in (2, -1, 3))
    assert two.samples
    assert three.samples
    assert "negative dimension" in broken.error


def test_what_needs_an_absent_gpu_is_skipped_with_a_notice_and_never_run(run):
    assert [label for label in run.results if "cuda" in label or "device" in label] == [
        "device [device=cpu]",
        "before cuda",
    ]
    assert "cuda" not in (run.folder / "called").read_text()
    [notice] = [line for line in run.notes.splitlines() if "torch finds no GPU" in line]
    for skipped in ("bench_device [device=cuda]", "cuda in statement", "the rest of bench_plain_cuda"):
        assert skipped in notice


def test_a_suite_that_needs_a_gpu_throughout_is_no_failure(tmp_path):
    (tmp_path / "gpu.py").write_text(suite_text("X = torch.ones(1, device='cuda')\ndef bench_x(): return Timer()"))
    done = paceline(tmp_path, "run", "gpu.py", *QUICK, **NO_GPU)
    assert (done.returncode, done.stdout) == (0, "")
    assert "Skipped gpu.py: it needs CUDA" in done.stderr


def test_peak_memory_is_the_statements_own_and_not_its_setups(run):
    peak = run.results["memory (peak_memory)"]
    assert (peak.unit, peak.direction, peak.exact, peak.processes) == ("B", "lower", True, [0, 1])
    assert 4000 <= peak.value < 4100  # One temporary at a time, and its sum.


def test_pythons_own_memory_is_counted_apart_and_is_not_called_exact(run):
    python = run.results["python (peak_python_memory)"]
    assert (python.value, python.counts_exactly) == (pytest.approx(10**6, rel=0.01), False)
    assert run.results["python (peak_memory)"].value == 0


def test_the_table_of_operators_is_per_iteration_and_goes_with_the_time(run):
    table = run.results["memory"].attachments["operators"]
    assert (table["aten::add"]["calls"], table["aten::mul"]["calls"]) == (1, 1)
    assert table["aten::add"]["seconds"] > 0
    assert "aten::zeros" not in table
    assert run.results["memory (operators)"].value == sum(cost["calls"] for cost in table.values())


def test_a_suites_own_number_is_a_metric_and_is_exact_only_if_it_repeats(run):
    ratio = run.results["own [level=9] (ratio)"]
    assert (ratio.samples, ratio.unit, ratio.direction, ratio.exact) == ([3.5, 3.5], "x", "higher", True)
    assert run.results["own (pid)"].exact is False
    assert "cannot be negative" in run.results["own (size)"].error


def test_stress_reports_throughput_and_latency_from_all_its_threads(run):
    metrics = ("throughput", "latency_p50", "latency_p99")
    rate, p50, p99 = (run.results[f"stress [stress_threads=4] ({m})"] for m in metrics)
    assert (rate.unit, rate.direction, p99.unit, p99.direction) == ("ops/s", "higher", "s", "lower")
    assert 0 < rate.value <= 400
    assert 0.01 <= p50.value <= p99.value
    calls = [name for name in (run.folder / "threads").read_text().splitlines() if name != "MainThread"]
    assert len(set(calls)) == 4
    assert rate.attachments["histogram"] == {"edges": [0.005, 60], "counts": [0, len(calls), 0]}
    timeline = rate.attachments["timeline"]
    assert (len(timeline), sum(timeline)) == (2, len(calls) - 8)  # Each thread's last call ends after the time is up.
    assert run.notes.count("4 threads, second 1 of 1") == 2


def test_an_error_in_one_thread_ends_the_stress_run_and_fails_only_its_metric(run):
    assert run.results["unsafe [stress_threads=3] (throughput)"].error.endswith("AssertionError: raced")
    assert run.results["unsafe"].samples


@pytest.mark.slow
def test_flags_bring_instruments_to_a_plain_suite_on_both_sides_of_ab(tmp_path):
    repository = ScratchRepository.create(tmp_path / "project")
    suite = """
        import work
        def bench_work():
            yield Timer("work.do(x)", globals={"work": work, "x": torch.ones(1000)})
            yield paceline.Metric("ratio", work.RATIO, better="higher", exact=True)
            yield Timer("torch.ones(1).cuda()", label="gpu")
    """
    repository.commit("Base", {"bench.py": suite_text(suite), "work.py": "RATIO = 4\ndef do(x): return x + x"})
    repository.commit("Head", {"work.py": "RATIO = 2\ndef do(x): return (x + x).clone()"})
    flags = ["--budget=0", "--instrument=memory", "--instrument=operators", "--stress=2", f"--out={tmp_path}/out.json"]
    done = paceline(repository.folder, "ab", "--no-explain", "HEAD~1", "HEAD", "bench.py", *flags, **NO_GPU)
    assert done.returncode == 1, done.stderr
    results = results_in(tmp_path / "out.json")
    sides = {label: (result.baseline.value, result.value) for label, result in results.items()}
    assert (sides["work (peak_memory)"], sides["work (ratio)"]) == ((4000, 8000), (4, 2))
    assert min(sides["work [stress_threads=2] (throughput)"]) > 0
    assert "gpu" not in results
    assert "Skipped gpu" in done.stderr
    assert any(line.split()[:5] == ["aten::clone", "0", "→", "1", "calls"] for line in done.stdout.splitlines())


def test_naming_an_instruments_series_is_enough_to_measure_it_again():
    stressed = Identity.of("a", {"size": "1", "stress_threads": "8"}, "latency_p99")
    wanted = [stressed, Identity.of("b", {}, "peak_python_memory"), Identity.of("c", {}, "ratio")]
    assert instruments_behind(wanted) == Instruments(frozenset({"memory"}), Stress(8))
    selected = [size for size in "12" if Plan(identities=wanted).names(Identity.of("a", {"size": size}, "time"))]
    assert selected == ["1"]


def test_a_further_grid_point_or_instrument_edits_no_benchmark():
    function = "def bench_a(size):\n    return Timer()"
    decorated = f"@paceline.grid(size=[1, 2])\n@instruments('memory')\n{function}"
    assert definition_hash(decorated) == definition_hash(function) != definition_hash(f"@no_grad()\n{function}")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: library.grid(size=16), "size must be a list"),
        (lambda: library.grid(size=[]), "no values"),
        (lambda: library.grid(size=[1, "1"]), "both shown as 1"),
        (lambda: library.grid(model=[object()]), "no name that stays the same"),
        (lambda: library.devices("cpu")(library.grid(device=["a"])(lambda: None)), "given twice"),
        (lambda: library.devices(["cpu"]), "name the devices"),
        (lambda: library.instruments("memroy"), "choose from instructions, memory"),
        (lambda: library.stress(threads=0), "threads must be"),
        (lambda: library.stress(threads=1, seconds=0.5), "seconds must be"),
        (lambda: library.stress(threads=1, buckets=[2, 1]), "rising"),
        (lambda: library.Metric("ratio", float("nan"), better="higher"), "ratio is nan"),
        (lambda: library.Metric("ratio", 1, better="more"), "better must be"),
    ],
)
def test_a_mistake_in_a_decorator_is_named_at_once(mistake, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mistake()


@pytest.mark.slow
def test_a_cpp_timer_is_compiled_once_for_all_processes_and_counted(tmp_path):
    compiler = tmp_path / "logging-c++"
    compiler.write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/compiles\nexec c++ "$@"\n')
    compiler.chmod(0o755)
    suite = """
        import timeit
        def bench_cpp():
            return Timer("x + x;", "auto x = torch::ones({8});", timer=timeit.default_timer, language="c++")
    """
    run = run_suite(tmp_path, suite, "--processes=2", "--instrument=instructions", CXX=str(compiler))
    assert set(run.results["cpp"].processes or ()) == {0, 1}, run.results["cpp"].error
    assert 1000 < run.results["cpp (instructions)"].value < 20_000
    assert (tmp_path / "compiles").read_text().count("timer_src.cpp") == 1
