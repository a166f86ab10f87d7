"""`ab` judges what a caller pays on average, and gives both sides the same conditions."""

import itertools
import json
import os
import subprocess
import sys
import textwrap
import time

import pytest

from paceline_worker.harnesses.python.child.own_time import OwnTime
from paceline_worker.harnesses.python.sampling import Sampler
from paceline_worker.harnesses.python.turns import mean_cost, warm_blocks
from tests.support.git import ScratchRepository
from tests.support.measuring import CLOCK, paceline

HEADER = (
    "import itertools, os, pytest, lib\nfrom clock import now, spend\npytestmark = pytest.mark.benchmark(timer=now)\n"
)


def compare(tmp_path, tests, *flags, **variables):
    """`lib.HEAD` tells the sides apart. Gives the rows by their short names, and the finished command."""
    repository = ScratchRepository.create(tmp_path / "project")
    files = {"clock.py": CLOCK, "lib.py": "HEAD = False", "benchmarks/test_a.py": HEADER + textwrap.dedent(tests)}
    repository.commit("Base", files)
    repository.commit("Head", {"lib.py": "HEAD = True"})
    done = paceline(
        repository.folder, "ab", "--no-explain", "HEAD~", "HEAD", "benchmarks", "--json", *flags, **variables
    )
    assert done.stdout, done.stderr
    return {row["name"].rpartition("::test_")[2]: row for row in json.loads(done.stdout)["rows"]}, done


@pytest.fixture(scope="module")
def periodic(tmp_path_factory):
    tests = """
        def measure(benchmark, base, head):
            usual, stall, period = head if lib.HEAD else base
            calls = itertools.count(1)
            benchmark(lambda: spend(usual + stall * (next(calls) % period == 0)))
        def test_doubled(benchmark):
            measure(benchmark, (4, 0, 1), (4, 200, 50))
        def test_tenth(benchmark):
            measure(benchmark, (0.9, 0, 1), (0.9, 20, 200))
        def test_on_both(benchmark):
            measure(benchmark, (1, 50, 50), (1, 50, 50))
        def test_spread_out(benchmark):
            measure(benchmark, (1, 50, 50), (1.2, 0, 1))
        def test_once(benchmark):
            calls = itertools.count()
            benchmark(lambda: spend(1 + 500 * (lib.HEAD and next(calls) == 20)))
    """
    return compare(tmp_path_factory.mktemp("periodic"), tests, "--budget=600")[0]


@pytest.mark.parametrize(("name", "change"), [("doubled", 1), ("tenth", 0.11)])
def test_a_periodic_cost_is_a_regression_that_names_the_tail(periodic, name, change):
    row = periodic[name]
    assert (row["verdict"], row["change"]) == ("regression", pytest.approx(change, rel=0.25))
    assert row["typical_change"] == pytest.approx(0, abs=1e-6)
    assert "tail" in row["reason"]
    assert f"{row['calls']:,} calls a side" in row["reason"]


def test_slower_calls_that_end_a_stall_are_an_improvement(periodic):
    row = periodic["spread_out"]
    assert (row["verdict"], row["typical_change"]) == ("improvement", pytest.approx(0.2))


@pytest.mark.parametrize("name", ["on_both", "once"])
def test_a_stall_that_is_not_new_or_does_not_recur_is_no_change(periodic, name):
    assert (periodic[name]["verdict"], periodic[name]["unresolved"]) == ("unchanged", False)
    assert periodic[name]["calls"] >= 1000


@pytest.mark.parametrize(
    ("base", "head", "means"),
    [([3, 1], [4, 2], [1, 2]), ([1, 1], [9, 1], [1, 5])],
    ids=["cold on both sides", "a stall of every other call"],
)
def test_cold_caches_at_the_start_of_a_turn_do_not_dilute_the_mean(base, head, means):
    sides = [Sampler(None, None, [min(turn)] * 10, blocks=turn * 10) for turn in (base, head)]
    assert list(map(mean_cost, warm_blocks(sides))) == means


def test_the_obvious_is_settled_on_no_budget_and_the_rest_says_that_it_was_not(tmp_path):
    tests = """
        def test_obvious(benchmark):
            benchmark(spend, (1.7 + 0.5 * (hash("pair") % 2)) if lib.HEAD else 1)
        def test_same(benchmark):
            benchmark(spend, 1)
    """
    rows, done = compare(tmp_path, tests, "--budget=0")
    assert (done.returncode, rows["obvious"]["verdict"]) == (1, "regression")
    assert (rows["same"]["verdict"], rows["same"]["unresolved"]) == ("unchanged", True)
    assert "before it was settled" in rows["same"]["reason"]


def test_slow_pedantic_rounds_are_cut_short_unless_the_test_counts_them(tmp_path):
    tests = """
        import time
        def run(benchmark):
            calls = []
            benchmark.pedantic(lambda: calls.append((time.sleep(0.02), spend(20))), rounds=20)
            return len(calls)
        def test_free(benchmark):
            run(benchmark)
        def test_counting(benchmark):
            assert run(benchmark) == 20
    """
    rows, _ = compare(tmp_path, tests, "--budget=0")
    assert rows["free"]["calls"] < rows["counting"]["calls"] == 20


@pytest.mark.parametrize("prepares", [False, True])
@pytest.mark.slow
def test_a_library_is_loaded_once_for_both_sides_unless_the_project_prepares_for_it(tmp_path, prepares):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/heavy.py").write_text("import os\nLOADED_BY, MODE = os.getpid(), os.environ.get('MODE')")
    tests = f"""
        if {prepares}:
            os.environ["MODE"] = "set"
        import heavy
        def test_a(benchmark):
            with open(os.environ["LOG"], "a") as log:
                print(heavy.LOADED_BY != os.getpid(), heavy.MODE, os.environ["TORCHINDUCTOR_CACHE_DIR"], file=log)
            benchmark(spend, 1)
    """
    path = os.pathsep.join(filter(None, [str(tmp_path / "site"), os.environ.get("PYTHONPATH")]))
    _, done = compare(tmp_path, tests, "--budget=600", PYTHONPATH=path, LOG=str(tmp_path / "log"))
    shared, modes, caches = zip(*map(str.split, (tmp_path / "log").read_text().splitlines()), strict=True)
    assert (shared[0], shared[-1]) == ("False", str(not prepares))
    assert set(modes) == {"set" if prepares else "None"}
    assert (len(set(caches)), len(set(map(len, caches)))) == (2, 1)
    assert "ends within" in done.stderr


def test_the_forecast_promises_no_more_pairs_than_are_allowed(tmp_path):
    _, done = compare(tmp_path, "def test_a(benchmark): benchmark(spend, 1)", "--max-pairs=2", "--budget=600")
    assert "Measuring stops after 1 more pair at most." in done.stderr
    assert "ends within" not in done.stderr


def test_a_neighbours_time_is_taken_out_and_a_sleep_is_not():
    walls = []

    def block(_, work):
        began = time.perf_counter()
        work()
        walls.append(time.perf_counter() - began)
        return walls[-1]

    def compute():
        end = time.thread_time() + 0.1
        while time.thread_time() < end:
            sum(itertools.repeat(1, 1000))

    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as neighbour:
            try:
                computing, sleeping = (
                    OwnTime(lambda number, work=work: block(number, work)).time_block(1)
                    for work in (compute, lambda: time.sleep(0.05))
                )
            finally:
                neighbour.kill()
    finally:
        os.sched_setaffinity(0, allowed)
    assert computing < 0.8 * walls[0]
    assert sleeping >= 0.049
