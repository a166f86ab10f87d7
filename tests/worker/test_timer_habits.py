"""What Timer suites written as scripts take for granted, and what one benchmark must not do to the next."""

import pytest

from tests.support.measuring import run_suite

SUITE = """
    def double(x):
        return x + x

    def bench_recipe():
        return Timer("double(2)", setup="from __main__ import double")

    def step(x):
        return x + 1

    def bench_careless():
        torch.set_grad_enabled(False)
        torch.set_default_dtype(torch.float64)
        torch.set_float32_matmul_precision("medium")
        torch.set_default_device("meta")
        return Timer("assert not torch.is_grad_enabled()")

    def bench_trusting():
        x = torch.ones(1, requires_grad=True)
        assert (x.dtype, x.device.type, torch.get_float32_matmul_precision()) == (torch.float32, "cpu", "highest")
        return Timer("(x * x).backward()", globals={"x": x})

    @paceline.grid(size=[2, 3])
    def bench_compiled(size):
        graphs = []
        compiled = torch.compile(step, backend=lambda graph, inputs: graphs.append(inputs) or graph)
        compiled(torch.ones(size))
        # With the earlier point's cache, this would have been compiled for any size, which is a further input.
        return paceline.Metric("inputs", len(graphs[0]), better="lower")

    @paceline.stress(threads=2, seconds=1)
    def bench_threads():
        # torch's own count would be right even where OpenMP's is not.
        check = "assert 'omp_get_max_threads() : 3' in torch.__config__.parallel_info()"
        return Timer(check, num_threads=3)

    def bench_clocks():
        now = [0.0]
        def spend():
            now[0] += 1e-5
        yield Timer("spend()", globals=locals(), timer=lambda: now[0] // 0.01 * 0.01, label="coarse")
        yield Timer("time.sleep(0.05)", globals=globals(), timer=lambda: 0.0, label="stopped")
"""


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run_suite(tmp_path_factory.mktemp("habits"), SUITE).results


@pytest.mark.parametrize(
    "label", ["recipe", "careless", "trusting", "threads [num_threads=3, stress_threads=2] (throughput)"]
)
def test_a_benchmark_meets_the_conditions_that_it_counts_on(results, label):
    assert results[label].error is None


def test_each_function_call_compiles_afresh(results):
    assert [results[f"compiled [size={size}] (inputs)"].value for size in (2, 3)] == [1, 1]


def test_a_coarse_clock_gets_blocks_of_many_ticks(results):
    assert results["coarse"].samples == pytest.approx([1e-5, 1e-5], rel=0.04)


def test_a_clock_that_does_not_move_gives_no_number(results):
    assert "does not move" in results["stopped"].error
