"""The projects of the harnesses for Python."""

import sys

from tests.support.measuring import CLOCK
from tests.support.projects import Project

_TIMERS = """
import dataclasses, json
from torch.utils.benchmark import Timer
from clock import now, spend

def bench_all():
    for cost in (1, 2):
        yield Timer(f"spend({cost})", timer=now, globals=globals(), label="spend", description=str(cost))
    yield Timer("1 / 0", label="broken")

if __name__ == "__main__":
    print(json.dumps([dataclasses.asdict(timer.timeit(5)) for timer in list(bench_all())[:2]]))
"""
TIMER = Project(
    {"clock.py": CLOCK, "benchmarks/speed.py": _TIMERS},
    suite="benchmarks",
    plain=f"{sys.executable} -m benchmarks.speed > ../output",
    failed={"broken [num_threads=1]"},
    steady={"spend [description=1, num_threads=1]", "spend [description=2, num_threads=1]"},
)

_TESTS = """
import pytest
from clock import now, spend

class TestSpend:
    @pytest.mark.benchmark(timer=now)
    @pytest.mark.parametrize("cost", [1, 2], ids=["é one", "two/2"])
    def test_it(self, benchmark, cost):
        benchmark.pedantic(spend, (cost,), rounds=5)

def test_call(benchmark):
    benchmark(sorted, range(100))

def test_broken(benchmark):
    benchmark(int, "x")

@pytest.mark.skip
def test_skipped(benchmark): ...
"""
PYTEST = Project(
    {"clock.py": CLOCK, "benchmarks/test_speed.py": _TESTS, "benchmarks/pytest.ini": "[pytest]"},
    suite="benchmarks",
    # pytest-benchmark turns itself off when it finds that our own tests run under xdist.
    plain="unset PYTEST_XDIST_WORKER PYTEST_XDIST_WORKER_COUNT PYTEST_XDIST_TESTRUNUID; "
    f"{sys.executable} -m pytest benchmarks --benchmark-max-time=0.01 --benchmark-json=../output; true",
    failed={"test_speed.py::test_broken"},
    steady={"test_speed.py::TestSpend::test_it[two/2]"},
)

_ASV = """
from clock import now, spend

class Spend:
    params = [[1, 2], ["a"]]
    param_names = ["cost", "kind"]
    timer = staticmethod(now)
    number, repeat, rounds, warmup_time = 3, 2, 1, 0

    def time_it(self, cost, kind):
        spend(cost)

def track_delay():
    return 250
track_delay.unit = "ms"

def mem_list():
    return [0] * 100

def peakmem_nothing(): ...

def time_broken():
    raise ValueError
"""
ASV = Project(
    {
        "clock.py": CLOCK,
        "asv.conf.json": '{"version": 1, "project": "p", "repo": ".", "branches": ["main"], "results_dir": "../asv", '
        '"environment_type": "existing"}',
        "benchmarks/__init__.py": "",
        "benchmarks/speed.py": _ASV,
    },
    suite="asv.conf.json",
    plain=f"export HOME=$PWD/.. ASV_PYTHONPATH=$PWD; {sys.executable} -m asv machine --yes --machine=m; "
    f"{sys.executable} -m asv run --python=same --machine=m --set-commit-hash=$(git rev-parse HEAD); true",
    output="../asv/m/*-existing*.json",
    failed={"speed.time_broken"},
    steady={"speed.Spend.time_it [cost=2, kind='a']", "speed.track_delay", "speed.mem_list (memory)"},
)
