"""Which benchmarks a change reaches. False is a claim; what cannot be followed must be unknown."""

import json
import textwrap

import pytest

from paceline_worker.checkouts.python_edits import PythonEdit
from tests.support.git import ScratchRepository
from tests.support.measuring import CLOCK, paceline

LIB = """
import functools, json, pathlib, subprocess, sys, threading
from clock import spend

SIZE = 1

def edited():
    return spend(1) + 0

def other():
    return spend(SIZE)

@functools.cache
def cached():
    return edited()

def rarely(always=False):
    return edited() if always else spend(1)

def in_thread():
    (thread := threading.Thread(target=edited)).start()
    thread.join()

def in_process():
    subprocess.run([sys.executable, "-S", "-c", "import lib; lib.edited()"], check=True)
    spend(1)
"""
EDITED = LIB.replace("spend(1) + 0", "0 + spend(1)")
HEADER = "import pytest, lib\nfrom clock import now, spend\npytestmark = pytest.mark.benchmark(timer=now)\n"
PLAIN = """
    def test_edited(benchmark):
        benchmark(lib.edited)
    def test_other(benchmark):
        benchmark(lib.other)
"""
ASV = {
    "asv.conf.json": '{"version": 1, "benchmark_dir": "benchmarks"}',
    "benchmarks/__init__.py": "",
    "benchmarks/bench.py": textwrap.dedent("""
        import lib
        def time_edited():
            lib.edited()
        def time_other():
            lib.other()
        class Cached:
            def setup_cache(self):
                return lib.edited()
            def time_cached(self, made):
                lib.other()
    """),
}
TIMERS = """
    from torch.utils.benchmark import Timer
    from clock import now
    def bench_all():
        for name in ("edited", "other"):
            yield Timer(f"{name}()", setup="from lib import edited, other", timer=now, label=name)
"""


def compare(tmp_path, base, head, *flags):
    repository = ScratchRepository.create(tmp_path / "project")
    repository.commit("Base", {"clock.py": CLOCK, "lib.py": LIB, "notes.txt": "1", "README.md": "1", **base})
    repository.commit("Head", head)
    done = paceline(
        repository.folder, "ab", "--no-explain", "HEAD~", "HEAD", "benchmarks", "--json", *(flags or ["--budget=0"])
    )
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def touched(comparison):
    assert not any(row["error"] for row in comparison["rows"])
    return {row["name"].rpartition("_")[2]: row["touched"] for row in comparison["rows"]}


def suite(tests):
    return {"benchmarks/test_a.py": HEADER + textwrap.dedent(tests)}


def test_the_touched_get_the_time_and_the_others_a_brief_look(tmp_path):
    found = compare(tmp_path, suite(PLAIN), {"lib.py": EDITED}, "--budget=600")
    edited, other = found["rows"]
    assert (found["status"], edited["touched"], other["touched"]) == ("clean", True, False)
    assert "in 4 pairs" in edited["reason"]
    assert "in 2 pairs" in other["reason"]
    assert edited["calls"] >= 1000 > other["calls"]
    assert found["notes"] == ["1 of 2 benchmarks runs code that this changes."]


def test_an_untouched_benchmark_that_is_slower_is_still_a_regression(tmp_path):
    tests = "def test_odd(benchmark):\n    benchmark(spend, 1.2 if '/head/' in lib.__file__ else 1)"
    [row] = compare(tmp_path, suite(tests), {"README.md": "2"}, "--budget=600")["rows"]
    assert (row["touched"], row["verdict"], row["change"]) == (False, "regression", pytest.approx(0.2))


def test_what_may_rest_on_a_changed_function_is_not_called_untouched(tmp_path):
    tests = """
        @pytest.fixture(scope="module")
        def shared():
            return lib.edited()
        def test_setup(benchmark):
            benchmark(spend, lib.edited())
        def test_fixture(benchmark, shared):
            benchmark(spend, shared)
        def test_refixture(benchmark, shared):
            benchmark(spend, shared)
        def test_cache(benchmark):
            benchmark(lambda: spend(lib.cached()))
        def test_recache(benchmark):
            benchmark(lambda: spend(lib.cached()))
        def test_rare(benchmark):
            benchmark(lib.rarely)
        def test_thread(benchmark):
            benchmark(lib.in_thread)
        def test_process(benchmark):
            benchmark.pedantic(lib.in_process)
        def test_hook(benchmark):
            hooks = [lib.edited]
            benchmark(lambda: hooks and spend(1))
        def test_periodic(benchmark):
            hook, calls = vars(lib)["edited"], iter(range(10**9))
            benchmark(lambda: hook() if next(calls) % 900 == 899 else sum(range(10_000)) and spend(1))
        def test_other(benchmark):
            benchmark(lib.other)
        class TestWithState:
            @pytest.fixture(scope="class", autouse=True)
            def warmed(self):
                lib.edited()
            def test_autouse(self, benchmark):
                benchmark(lib.other)
            def test_reautouse(self, benchmark):
                benchmark(lib.other)
    """
    assert touched(compare(tmp_path, suite(tests), {"lib.py": EDITED})) == {
        **dict.fromkeys(["setup", "fixture", "cache", "periodic", "autouse"], True),
        **dict.fromkeys(["refixture", "recache", "rare", "thread", "process", "hook", "reautouse"]),
        "other": False,
    }


@pytest.mark.parametrize(
    ("base", "head", "expected"),
    [
        ({}, {"lib.py": LIB.replace("SIZE = 1", "SIZE = 1.0")}, None),
        ({}, {"notes.txt": "2"}, None),
        ({}, {"requirements.txt": "numpy==2"}, None),
        ({}, {"src/kernel.cpp": "int x;"}, None),
        ({"lib.py": LIB + "GUIDE = 'README.md'"}, {"README.md": "2"}, None),
        ({"lib.py": LIB + "def load(name): return runpy.run_path(name)"}, {"plugins/a.py": "X = 1"}, None),
        ({}, {"README.md": "2", "docs/a.png": "", "examples/a.py": "X = 1", ".github/ci.yml": ""}, False),
        ({}, {"lib.py": f'"""Now with a docstring."""\n# And a comment.\n{LIB}\ndef unused():\n    pass'}, False),
    ],
    ids=["constant", "data", "pin", "compiled", "prose as data", "plugin", "aside", "layout"],
)
def test_what_tracing_cannot_see_is_unknown(tmp_path, base, head, expected):
    assert touched(compare(tmp_path, suite(PLAIN) | base, head)) == {"edited": expected, "other": expected}


def test_a_changed_function_that_runs_during_an_import_may_touch_anything(tmp_path):
    base, head = ({"lib.py": text + "SIZE = edited()"} for text in (LIB, EDITED))
    assert touched(compare(tmp_path, suite(PLAIN) | base, head)) == {"edited": True, "other": None}


def test_timers_are_watched(tmp_path):
    found = compare(tmp_path, {"benchmarks/timers.py": textwrap.dedent(TIMERS)}, {"lib.py": EDITED})
    assert touched(found) == {"edited": True, "other": False}


@pytest.mark.slow
def test_what_torch_compiles_is_not_called_untouched(tmp_path):
    model = "import torch\ndef scale(x: torch.Tensor):\n    return x * {}\n"
    tests = """
        import torch, model
        def test_scripted(benchmark):
            scripted = torch.jit.script(model.scale)
            benchmark(lambda: (scripted(torch.ones(1)), spend(20)))
        def test_compiled(benchmark):
            compiled = torch.compile(model.scale, backend="eager")
            benchmark(lambda: (compiled(torch.ones(1)), spend(20)))
    """
    found = compare(tmp_path, suite(tests) | {"model.py": model.format(2)}, {"model.py": model.format(3)})
    assert False not in touched(found).values()


def test_asv_benchmarks_are_watched(tmp_path):
    assert touched(compare(tmp_path, ASV, {"lib.py": EDITED})) == {"edited": True, "other": False, "cached": None}


@pytest.mark.parametrize(
    ("head", "functions", "changes_import"),
    [
        ("class A(B):\n  def f(self, x=2): return 1", ["f"], False),
        ("class A(B):\n  def f(self, x=1): return 1\n  @property\n  def g(self): pass", ["g"], False),
        ("class A(B):\n  def f(self, x=1): return 1\n  def __len__(self): pass", ["__len__"], True),
        ("class A(B):\n  @jit\n  def f(self, x=1): return 1", ["f"], True),
        ("class A(B):\n  def f(self, x=load()): return 1", ["f"], True),
        ("class A(C):\n  def f(self, x=1): return 1", [], True),
        ("class A(B:", [], True),
    ],
)
def test_an_edit_changes_functions_or_the_import(head, functions, changes_import):
    edit = PythonEdit.of(b"class A(B):\n  def f(self, x=1): return 1", head.encode())
    assert ([one.name for one in edit.functions[1]], edit.changes_import) == (functions, changes_import)
