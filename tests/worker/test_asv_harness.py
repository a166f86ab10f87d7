"""asv suites, unchanged, through `run` and `ab`."""

import json
from types import SimpleNamespace

import pytest

from tests.support.git import ScratchRepository
from tests.support.measuring import CLOCK, QUICK, paceline, results_in, write_files

CONFIGURATION = """{
    // "benchmark_dir": "benchmarks",
    "project_url": "https://example.org", /* Not a comment's start. */
    "benchmark_dir": "speed"
}"""
SUITE = """
import ctypes, os, sys
from asv_runner.benchmarks.mark import SkipNotImplemented, skip_for_params
from clock import now, spend

LOG = os.environ["LOG"]
STATE = []

class Sizes:
    params = ([1, 3], ["a", "b"])
    param_names = ["size", "kind"]
    timer = staticmethod(now)

    def setup(self, size, kind):
        if (size, kind) == (3, "b"):
            raise NotImplementedError
        spend(1000)

    def time_spend(self, size, kind):
        assert "torch" not in sys.modules
        spend(size)

class Consumes:
    number = 2
    timer = staticmethod(now)

    def setup(self):
        self.stock = [4, 4]

    def teardown(self):
        print("teardown", file=open(LOG, "a"))

    def time_pop(self):
        spend(self.stock.pop())

class Cached:
    def setup_cache(self):
        print("setup_cache", file=open(LOG, "a"))
        open("data", "w").write("abc")
        return {"held": len(bytearray(2**28))}

    def track_cache(self, cache):
        return cache["held"] + len(open("data").read())

    def peakmem_small(self, cache):
        pass

class BadCache:
    def setup_cache(self):
        raise KeyError("no data")

    def track_never(self, cache): ...

def track_first():
    STATE.append(1)
    return len(STATE)

def track_second():
    STATE.append(1)
    return 1500 * len(STATE)
track_second.unit = "ms"

def mem_list():
    return [0] * 1000

def peakmem_large():
    b"x" * 2**27

def timeraw_import():
    return "import clock; time.sleep(0.01)", "import time"

@skip_for_params([(2,)])
def time_some(n): ...
time_some.params = [1, 2]

def time_declines():
    raise SkipNotImplemented("not here")

def time_raises():
    raise ValueError("wrong")

def time_crashes():
    ctypes.string_at(0)

def track_nothing(): ...
"""


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("asv")
    files = {"speed/__init__.py": "", "speed/a.py": SUITE, "speed/broken.py": "import absent"}
    write_files(folder, {"asv.conf.json": CONFIGURATION, "clock.py": CLOCK, **files})
    done = paceline(folder, "run", "asv.conf.json", *QUICK, "--processes=2", "--out=./", LOG=str(folder / "log"))
    assert done.returncode == 0, done.stderr
    return SimpleNamespace(folder=folder, notes=done.stderr, results=results_in(folder / "speed.json"))


@pytest.mark.parametrize(
    ("label", "value"),
    [
        ("a.Sizes.time_spend [kind='a', size=1]", 0.001),
        ("a.Sizes.time_spend [kind='b', size=1]", 0.001),
        ("a.Sizes.time_spend [kind='a', size=3]", 0.003),
        ("a.Consumes.time_pop", 0.004),
        ("a.Cached.track_cache (value)", 2**28 + 3),
        ("a.track_first (value)", 1),
        ("a.track_second", 1.5),
    ],
)
def test_a_benchmark_gets_its_params_setup_and_cache_and_a_process_of_its_own(measured, label, value):
    result = measured.results[label]
    assert (result.error, result.value, set(result.processes or ())) == (None, pytest.approx(value), {0, 1})


def test_the_cache_is_made_once_and_nothing_is_written_in_the_tree(measured):
    log = (measured.folder / "log").read_text().split()
    assert (log.count("setup_cache"), log.count("teardown") > 2) == (1, True)
    assert not (measured.folder / "data").exists()


def test_memory_is_the_benchmarks_own(measured):
    small, large = (measured.results[f"a.{name} (peak_memory)"] for name in ("Cached.peakmem_small", "peakmem_large"))
    assert (small.value < 2**27 < large.value, large.counts_exactly) == (True, False)
    assert measured.results["a.mem_list (memory)"].value >= 8000


def test_raw_code_is_timed_in_a_new_interpreter_that_finds_the_project(measured):
    assert measured.results["a.timeraw_import"].value >= 0.01


@pytest.mark.parametrize(
    ("label", "cause"),
    [
        ("a.time_raises", "ValueError: wrong"),
        ("a.time_crashes", "SIGSEGV"),
        ("a.track_nothing (value)", "must return a number"),
        ("a.BadCache.track_never (value)", "KeyError: 'no data'"),
        ("broken.py", "No module named 'absent'"),
    ],
)
def test_a_failure_is_a_result_that_ends_with_its_cause(measured, label, cause):
    assert cause in measured.results[label].error.splitlines()[-1]


@pytest.mark.parametrize(
    "label", ["a.Sizes.time_spend [kind='b', size=3]", "a.time_some [param1=2]", "a.time_declines"]
)
def test_each_way_of_skipping_is_a_notice_and_no_result(measured, label):
    assert (label in measured.notes, label in measured.results) == (True, False)


def test_ab_gives_each_side_its_own_code_and_its_own_cache(tmp_path):
    suite = """
        import lib
        from clock import now, spend
        timer = now
        def setup_cache():
            return lib.SIZE
        def time_work(size):
            spend(lib.COST)
        def track_size(size):
            return size
    """
    repository = ScratchRepository.create(tmp_path / "project")
    write_files(repository.folder, {"perf/speed/__init__.py": "", "perf/speed/a.py": suite})
    repository.git("add", ".")
    repository.commit("Base", {"perf/asv.conf.json": CONFIGURATION, "clock.py": CLOCK, "lib.py": "COST, SIZE = 1, 8"})
    repository.commit("Head", {"lib.py": "COST, SIZE = 1.1, 4"})
    done = paceline(repository.folder, "ab", "--no-explain", "HEAD~", "HEAD", "perf/speed", "--json", "--budget=600")
    assert {row["name"]: (row["verdict"], round(row["change"], 3)) for row in json.loads(done.stdout)["rows"]} == {
        "a.time_work": ("regression", 0.1),
        "a.track_size": ("improvement", -0.5),
    }
