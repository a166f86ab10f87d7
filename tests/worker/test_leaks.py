"""The instrument `leaks`. The suites' clocks are wound, so that each benchmark gets the same calls on any host."""

import json
import re

import pytest

from paceline.causes.findings import findings_of
from tests.support.git import ScratchRepository
from tests.support.measuring import CLOCK, paceline, run_suite, write_files

CALLS = """
    import collections, concurrent.futures, functools, gc, itertools, torch
    gc.freeze()  # Only for speed.
    x, weight, count = torch.ones(4096), torch.ones(4096, requires_grad=True), itertools.count()
    kept, text, state, own_cache, recent = [], bytearray(), {}, {}, collections.deque(maxlen=10**6)
    pool = concurrent.futures.ThreadPoolExecutor(1)

    def tensor():
        own_cache[next(count) % 8] = x + 2
        kept.append(x + 1)  # tensor
    def graph():
        state["total"] = state.get("total", 0) + (weight * x).exp().sum()  # graph
    def python():
        kept.append(bytes(5000))  # python
    def amortised():
        text.extend(bytes(5000))  # amortised
    def periodic():
        if next(count) % 16 == 0:
            kept.append(x * 2)  # periodic

    def nothing():
        state["last"] = x + x
    def cycle():
        node = [x + 1, bytes(5000)]
        node.append(node)
    def ring():
        state[next(count) % 200] = x + 1, bytes(5000)
    def long_deque():
        recent.appendleft((x + 1, bytes(5000)))
    def long_lru():
        cached(next(count))
    def other_thread():
        kept.append(x + 1)
        pool.submit(kept.pop).result()

    @functools.lru_cache(maxsize=10**6)
    def cached(key):
        return x + key, bytes(5000)
"""
LEAKS = {"tensor": 16384, "graph": 16384, "python": 5000, "amortised": 5000, "periodic": 1024}
OUTPUTS = ["--json", "--html=report.html"]
NO_LEAKS = ["nothing", "cycle", "ring", "long_deque", "long_lru", "other_thread"]
SUITE = """
    import calls
    from clock import now, spend

    @paceline.instruments("leaks")
    def bench_all():
        for name in {names}:
            cost = 3 if name in ("ring", "periodic", "other_thread") else 50
            names = {{"call": getattr(calls, name), "spend": spend}}
            yield Timer(f"call(); spend({{cost}})", timer=now, globals=names, label=name)
            calls.kept.clear()
"""


def line_of(name):
    return next(number for number, line in enumerate(CALLS.splitlines(), 1) if line.endswith(f"# {name}"))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("leaks")
    write_files(folder, {"calls.py": CALLS, "clock.py": CLOCK})
    return run_suite(folder, SUITE.format(names=[*LEAKS, *NO_LEAKS]))


@pytest.mark.parametrize("name", LEAKS)
def test_what_a_call_keeps_is_measured_and_traced_to_its_line(run, name):
    result = run.results[f"{name} (retained_memory)"]
    assert (result.value, result.unit) == (pytest.approx(LEAKS[name], rel=0.4 if name == "amortised" else 0.03), "B")
    assert {(one.function, one.file, one.line) for one in findings_of(result)} == {(name, "calls.py", line_of(name))}


@pytest.mark.parametrize("name", NO_LEAKS)
def test_bounded_memory_is_no_leak(run, name):
    result = run.results[f"{name} (retained_memory)"]
    assert (result.samples, result.exact, result.attachments) == ([0], True, None)


def test_only_steady_growth_is_exact(run):
    assert [run.results[f"{name} (retained_memory)"].exact for name in ("tensor", "amortised")] == [True, False]


def test_run_prints_the_lines(run):
    assert f"Keeps 16.4 kB a call of tensors, in tensor (calls.py:{line_of('tensor')})" in run.out


def test_a_new_leak_is_blamed_on_the_changed_caller_and_an_old_one_on_nobody(tmp_path):
    library = """
        old, history = [], []
        def forward():
            old.append(bytes(3000))
            return bytes(16000)
        def step():
            out = forward()
    """
    tests = """
        import pytest, library
        from clock import now, spend
        pytestmark = pytest.mark.benchmark(timer=now)
        def test_step(benchmark):
            benchmark(lambda: (library.step(), spend(50)))
        def test_forward(benchmark):
            benchmark.pedantic(lambda: (library.forward(), spend(50)), setup=lambda: None, rounds=2)
        def test_counted(benchmark):
            inputs = [50] * 6
            benchmark.pedantic(lambda: spend(inputs.pop()), rounds=2)
    """
    repository = ScratchRepository.create(tmp_path)
    write_files(tmp_path, {"library.py": library, "test_it.py": tests, "clock.py": CLOCK})
    repository.git("add", ".")
    repository.commit("Base", {})
    write_files(tmp_path, {"library.py": f"\n\n{library}        history.append(out)"})
    done = paceline(tmp_path, "ab", "HEAD", ".", "test_it.py", "--budget=0", "--instrument=leaks", *OUTPUTS)
    assert done.returncode == 1, done.stderr
    rows = {row["name"][12:]: row for row in json.loads(done.stdout)["rows"] if row["metric"] == "retained_memory"}
    assert {name: row["verdict"] for name, row in rows.items()} == {
        "test_step": "regression",
        "test_forward": "unchanged",
    }
    assert "called more often than the suite has fixed" in done.stderr
    first, *others = rows["test_step"]["causes"]
    assert (first["function"], first["file"], first["line"], first["changed"]) == ("step", "library.py", 9, True)
    assert (first["callee"]["function"], first["callee"]["line"]) == ("forward", 7)
    assert first["detail"] == "Keeps 16.0 kB a call of Python objects"
    assert [cause["line"] for cause in others] in ([], [10])  # The list's own growth.
    report = (tmp_path / "report.html").read_text()
    assert re.search(r"<td>Base</td><td[^>]*>Keeps 3.0\d kB a call of Python objects</td>", report)


@pytest.mark.gpu
def test_tensors_on_a_gpu_count_too(tmp_path):
    if not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("needs a GPU")
    write_files(tmp_path, {"calls.py": CALLS.replace("ones(4096", "ones(4096, device='cuda'"), "clock.py": CLOCK})
    results = run_suite(tmp_path, SUITE.format(names=["tensor", "ring"])).results
    leak = results["tensor (retained_memory)"]
    assert (leak.value, results["ring (retained_memory)"].value) == (pytest.approx(16384, rel=0.03), 0)
    assert findings_of(leak)[0].detail == "Keeps 16.4 kB a call of tensors on CUDA"
