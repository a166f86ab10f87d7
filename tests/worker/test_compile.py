"""The instrument `compile`, with real Dynamo."""

import pytest

from paceline.causes.findings import findings_of
from tests.support.measuring import QUICK, paceline, results_in, run_suite, write_files

MODEL = """
    import itertools, time, torch

    def helper(x):
        print(end="")  # helper
        return x + 1
    def whole(x):
        return x * 2
    def twice(x):
        x = helper(x.sin())
        return helper(x)
    def looped(x):
        for _ in range(3):
            x = helper(x)
        return x
    def branching(x):
        return x if x.sum() > 0 else -x  # branching

    def compiled(function, **options):
        return torch.compile(function, **{"backend": "eager", "dynamic": False, **options})
    def over_sizes(function, count):
        sizes = itertools.cycle(range(1, count + 1))
        return lambda: function(torch.ones(next(sizes)))
    def slow_backend(graph, inputs):
        time.sleep(0.2)
        return graph.forward
"""
# They share a process, and several share a function.
SUITE = """
    from model import *
    x = torch.ones(2)

    @paceline.instruments("compile")
    def bench_all():
        def timer(label, stmt, setup="pass", **names):
            return Timer(stmt, setup, globals={**globals(), **names}, label=label)
        yield timer("plain", "whole(x)")
        yield timer("sizes", "call()", call=over_sizes(compiled(whole), 3))
        yield timer("limit", "call()", call=over_sizes(compiled(whole), 10))
        yield timer("whole", "f(x)", f=compiled(whole, backend=slow_backend))
        yield timer("plain again", "whole(x)")
        yield timer("twice", "f(x)", "f = compiled(twice); f(x)")
        yield timer("looped", "f(x)", f=compiled(looped))
        f = compiled(branching)
        f(torch.ones(3))
        yield timer("warmed", "f(x)", f=f)
        yield timer("reset", "torch._dynamo.reset(); f(x)", f=compiled(branching))
"""
COUNTS = {"sizes": (0, 2), "limit": (1, 8), "whole": (0, 0), "twice": (2, 0), "looped": (1, 0), "warmed": (1, 1)}
COUNTS["reset"] = (1, 0)


def line_of(name):
    return next(number for number, line in enumerate(MODEL.splitlines(), 1) if line.endswith(f"# {name}"))


def counts_in(results):
    names = [label.removesuffix(" (graph_breaks)") for label in results if label.endswith("(graph_breaks)")]
    return {name: (results[f"{name} (graph_breaks)"].value, results[f"{name} (recompiles)"].value) for name in names}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compile")
    write_files(folder, {"model.py": MODEL})
    return run_suite(folder, SUITE)


def test_each_benchmark_has_its_own_counts_and_one_that_compiles_nothing_has_none(run):
    assert counts_in(run.results) == COUNTS
    assert run.results["twice (graph_breaks)"].exact
    assert "plain again (compile_time)" not in run.results


def test_compile_time_holds_the_backends(run):
    result = run.results["whole (compile_time)"]
    assert (result.value > 0.2, result.unit, result.exact, result.floor) == (True, "s", False, 0.2)


def test_a_break_has_its_reason_and_its_line(run):
    [found] = findings_of(run.results["looped (graph_breaks)"])
    assert (found.function, found.file, found.line) == ("helper", "model.py", line_of("helper"))
    assert f"Graph break: Data-dependent branching, in branching (model.py:{line_of('branching')})" in run.out


def test_a_recompilation_has_its_guard_and_says_when_torch_gave_up(run):
    guard = "Recompiled because tensor 'x' size mismatch at index 0. expected 1, actual 2"
    assert f"{guard} (2 times), in whole" in run.out
    assert f"{guard} (8 times), and fell back to eager at the recompile limit, in whole" in run.out
    assert findings_of(run.results["limit (graph_breaks)"])[0].detail.startswith("Fell back to eager")


@pytest.mark.slow
def test_a_shared_fixture_counts_for_each_test_that_uses_it_and_asv_counts_its_setup(tmp_path):
    tests = """
        import pytest, torch
        from model import *
        compiled(twice)(torch.ones(2))

        @pytest.fixture(scope="session")
        def warm():
            f = compiled(branching)
            f(torch.ones(3)), f(torch.ones(4))
            return f
        def test_first(benchmark, warm):
            benchmark(warm, torch.ones(4))
        def test_plain(benchmark):
            benchmark(whole, torch.ones(4))
        def test_second(benchmark, warm):
            benchmark.pedantic(warm, (torch.ones(4),), rounds=2)
    """
    asv = """
        import torch
        from model import *
        class Model:
            def setup(self):
                self.f = compiled(twice)
                self.f(torch.ones(2))
            def time_it(self):
                self.f(torch.ones(2))
        def time_plain(): ...
    """
    write_files(tmp_path, {"model.py": MODEL, "test_a.py": tests, "asv.conf.json": "{}", "benchmarks/__init__.py": asv})
    done = paceline(tmp_path, "run", "test_a.py", "asv.conf.json", *QUICK, "--instrument=compile", "--out=out/")
    assert done.returncode == 0, done.stderr
    found = {name: one for file in (tmp_path / "out").iterdir() for name, one in counts_in(results_in(file)).items()}
    assert found == {"test_a.py::test_first": (1, 1), "test_a.py::test_second": (1, 1), "Model.time_it": (2, 0)}
