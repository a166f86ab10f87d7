"""Floors and work as suites state them, through the command line."""

import json

import pytest

import paceline as library
from paceline import formats
from paceline.formats.options import ReadOptions
from paceline.policy import Policy
from paceline.verdicts.files import compare_paired
from paceline.wire import ResultFile
from paceline_worker.display.terminal import print_comparison, print_results
from paceline_worker.harnesses.python.definition import definition_hash
from tests.support.git import ScratchRepository
from tests.support.measuring import CLOCK, QUICK, paceline, results_in, suite_text, write_files

SUITE = """
    from clock import now, spend
    from model import ACCURACY

    @paceline.work(flops=6e6)
    def bench_step():
        yield paceline.work(Timer("spend(2)", timer=now, globals=globals()), tokens=512)

    def {function}():
        for name, floor in {floors}.items():
            yield paceline.Metric("accuracy", ACCURACY, better="higher", exact=True, floor=floor, label=name)
"""


@pytest.fixture(scope="module")
def ab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("floors")
    repository = ScratchRepository.create(folder / "project")
    before = {"kept": 0.001, "loose": 0.1, "raised": 0.001, "removed": 0.001}
    after = before | {"raised": 0.5, "removed": None, "new": 0.001}
    for function, floors, accuracy in (("bench_old", before, 0.9), ("bench_renamed", after, 0.89)):
        suite = suite_text(SUITE.format(function=function, floors=floors))
        repository.commit(function, {"clock.py": CLOCK, "model.py": f"ACCURACY = {accuracy}", "bench.py": suite})
    done = paceline(repository.folder, "ab", "HEAD~1", "HEAD", "bench.py", "--budget=0", "--json")
    assert done.returncode == 1, done.stderr
    return {row["name"]: row for row in json.loads(done.stdout)["rows"]}


def test_a_change_cannot_loosen_a_floor_although_its_suite_measures_both_sides(ab):
    regressions = {name for name, row in ab.items() if row["verdict"] == "regression"}
    assert regressions == {"kept", "raised", "removed", "new"}


def test_a_timer_states_its_work_beside_that_of_its_function(ab):
    rates = {rate["unit"]: (rate["base"], rate["head"]) for rate in ab["step"]["rates"]}
    assert rates == {"tokens/s": pytest.approx((256_000, 256_000)), "FLOP/s": pytest.approx((3e9, 3e9))}


def test_pytest_and_asv_suites_state_work_in_their_own_idiom(tmp_path):
    tests = """
        import paceline, pytest
        def test_afterwards(benchmark):
            benchmark(int)
            benchmark.extra_info.update(bytes=4096, items="many", tokens=True, note=3)
        def test_none(benchmark):
            benchmark(int)
        @paceline.work(items=7)
        @pytest.mark.benchmark
        def test_marked(): ...
    """
    asv = """
        class Sort:
            params = [3]
            def setup(self, size):
                self.work = {"items": size}
            def time_it(self, size): ...
        def time_plain(): ...
        time_plain.work = {"flops": 2}
        def work(): ...
        def time_none(): ...
    """
    write_files(tmp_path, {"test_a.py": tests, "asv.conf.json": "{}", "benchmarks/__init__.py": asv})
    done = paceline(tmp_path, "run", "test_a.py", "asv.conf.json", *QUICK, "--out=out/")
    assert done.returncode == 0, done.stderr
    results = [result for file in (tmp_path / "out").iterdir() for result in results_in(file).values()]
    assert {result.name.removeprefix("test_a.py::"): result.work for result in results} == {
        "test_afterwards": {"bytes": 4096},
        "test_none": None,
        "test_marked": {"items": 7},
        "Sort.time_it": {"items": 3},
        "time_plain": {"flops": 2},
        "time_none": None,
    }


def test_pytest_benchmarks_own_file_has_the_same_work():
    row = {"name": "a", "stats": {"data": [0.5]}, "extra_info": {"tokens": 8, "bytes": -1, "device": "cpu"}}
    [result] = formats.read(json.dumps({"benchmarks": [row]}).encode(), "a.json", ReadOptions()).file.results
    assert result.rates == {"tokens/s": 16}


def test_the_terminal_gives_a_rate_beside_the_time(capsys):
    result = {"name": "a", "samples": [4], "work": {"tokens": 100}, "baseline": {"samples": [2]}}
    file = ResultFile(results=[result])
    print_results(file)
    assert "25 tokens/s" in capsys.readouterr().out
    print_comparison(compare_paired("base", "head", [file], Policy()))
    assert "50 tokens/s → 25 tokens/s" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("plain", "stating"),
    [
        (
            "def f(): yield Timer('a  +b')",
            "@paceline.work(items=1)\ndef f(): yield paceline.work(Timer('a+b'), bytes=2)",
        ),
        ("def f(): yield paceline.Metric('a', 1)", "def f(): yield paceline.Metric('a', 1, floor=0.5)"),
        ("def f(benchmark): benchmark(g)", 'def f(benchmark): benchmark(g); benchmark.extra_info["items"] = 3'),
    ],
)
def test_stating_a_floor_or_work_edits_no_benchmark(plain, stating):
    assert definition_hash(plain) == definition_hash(stating) != definition_hash(stating.replace("f(", "f(x, "))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: library.work(), "give the work as"),
        (lambda: library.work(token=1), "give the work as"),
        (lambda: library.work(items=0), "items must be a positive number"),
        (lambda: library.work(bytes="1 kB"), "bytes must be a positive number"),
        (lambda: library.work(512, tokens=1), "takes a Timer"),
        (lambda: library.Metric("top1", 1, better="higher", floor="1%"), "floor must be a fraction"),
        (lambda: library.Metric("top1", 1, better="higher", floor=float("nan")), "floor must be a fraction"),
    ],
)
def test_a_mistake_is_named_at_once(mistake, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mistake()
