"""Instruction counts. Starting torch under Valgrind is slow, so one test does it, for several benchmarks."""

import pytest

from paceline.callgrind import per_iteration, read_dump, standard_name_of_annotated
from paceline_worker.harnesses.python.callgrind import missing_valgrind
from tests.support.measuring import paceline, run_suite

DUMP = """\
events: Ir
summary: 160
ob=/build/a/libtorch_cpu.so
fl=???
fn=at::add(int) [clone .isra.0]
0 100
cob=/lib/libc.so.6
cfn=malloc
calls=2 0
0 40
+3 5
fn=at::add(int)'2
* 5
fn=0x00000000012345
-1 10
ob=/lib/libc.so.6
fn=malloc
16 40
totals: 160
"""


@pytest.mark.slow
@pytest.mark.skipif(bool(missing_valgrind()), reason="Valgrind is not installed")
def test_counts_are_per_iteration_repeatable_and_free_of_the_setup(tmp_path):
    suite = """
        open("processes", "a").write(f"{'vgpreload' in open('/proc/self/maps').read()} ")
        def bench_count():
            inputs = {"x": torch.ones(8)}
            yield Timer("x + x", globals=inputs, label="once")
            yield Timer("x + x; x + x", globals=inputs, label="twice")
            yield Timer("x + x", "sum(range(10_000))", globals=inputs, label="with setup")
            yield Timer("1 / ('vgpreload' not in open('/proc/self/maps').read())", label="breaks")
            yield Timer("pass", label="nothing")
            yield Timer("x + x", globals=inputs, label="threads", num_threads=2)
    """
    run = run_suite(tmp_path, suite, "--instrument=instructions")
    once, twice, again, nothing = (
        run.results[f"{name} (instructions)"] for name in ("once", "twice", "with setup", "nothing")
    )
    assert (once.unit, once.direction, once.counts_exactly) == ("instructions", "lower", True), once.error
    assert nothing.value < 200 < 2000 < once.value < 50_000
    assert again.value == pytest.approx(once.value, rel=0.01)
    assert twice.value - once.value == pytest.approx(once.value - nothing.value, rel=0.02)
    functions = once.attachments["functions"]
    assert any("TensorIterator" in name for name in functions)
    assert not any(name.startswith(("0x", "/")) for name in functions)
    assert 0.9 * once.value < sum(functions.values()) < 1.02 * once.value
    assert "ZeroDivisionError" in run.results["breaks (instructions)"].error
    assert "Skipped threads [num_threads=2] (instructions)" in run.notes
    assert (tmp_path / "processes").read_text().split() == ["False", "True"]


def test_without_valgrind_the_flag_is_refused_at_once_with_the_remedy(tmp_path):
    done = paceline(tmp_path, "run", "ops", "--instrument=instructions", PATH=str(tmp_path))
    assert done.returncode == 2
    assert "apt-get install valgrind" in done.stderr


def test_without_valgrind_a_decorated_benchmark_is_still_timed(tmp_path):
    suite = "@paceline.instruments('instructions')\ndef bench_a(): return Timer()"
    run = run_suite(tmp_path, suite, PATH=str(tmp_path))
    assert list(run.results) == ["a"]
    assert "apt-get install valgrind" in run.notes


def test_a_dump_gives_each_function_its_own_instructions_under_a_standard_name():
    assert read_dump(DUMP.splitlines()) == {"at::add(int)": 110, "(unnamed in libtorch_cpu)": 10, "malloc": 40}


def test_a_profile_keeps_the_costliest_functions_and_the_total_keeps_all():
    total, functions = per_iteration({f"f{n}": 10 * n for n in range(1000)}, {"f999": 9990}, 10)
    assert (total, len(functions), next(iter(functions.items()))) == (sum(range(999)), 300, ("f998", 998))


@pytest.mark.parametrize(
    ("annotated", "name"),
    [
        ("???:at::native::add(at::Tensor const&) [/opt/a/libtorch_cpu.so]", "at::native::add(at::Tensor const&)"),
        ("/tmp/build/Python/ceval.c:_PyEval_Vector'2 [/usr/bin/python3]", "_PyEval_Vector"),
        ("./malloc/./malloc/malloc.c:_int_free", "_int_free"),
        ("???:0x0000000000512a [/usr/bin/python3.11]", "(unnamed in python3)"),
        ("???:operator new[](unsigned long)", "operator new[](unsigned long)"),
    ],
)
def test_torchs_names_for_functions_become_the_same_standard_ones(annotated, name):
    assert standard_name_of_annotated(annotated) == name
