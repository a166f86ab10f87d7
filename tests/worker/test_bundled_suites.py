import importlib

import pytest

from tests.support.measuring import QUICK, paceline, results_in


@pytest.fixture(scope="module")
def bundled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundled")
    done = paceline(folder, "run", "sparse", "fuzzed", *QUICK, "--out=./")
    assert done.returncode == 0, done.stderr
    return {name: results_in(folder / f"{name}.json") for name in ("sparse", "fuzzed")}


@pytest.fixture(scope="module")
def sparse():
    return importlib.import_module("paceline_worker.suites.sparse")


def test_every_bundled_benchmark_runs(bundled):
    assert [one.error for results in bundled.values() for one in results.values() if one.error] == []
    names = {one.name for one in bundled["sparse"].values()}
    assert names == {"from_dense", "from_coo", "to_coo", "to_dense", "add", "storage"}


def test_the_size_reduction_follows_from_the_density(bundled):
    reduction = bundled["sparse"]["storage [description=1%] (size_reduction)"]
    assert (reduction.value, reduction.direction) == (pytest.approx(100 * 256 / 264), "higher")


def test_a_wrong_answer_fails_its_benchmark(sparse):
    dense = sparse.gradient(0.01)
    right, wrong = sparse.checked("1%", dense, {"right": dense.clone, "wrong": dense.neg})
    right.timeit(1)
    with pytest.raises(AssertionError, match="differs from the dense"):
        wrong.timeit(1)


def test_fuzzed_series_have_the_same_names_in_another_process_and_vary_in_layout(bundled):
    fuzzed = importlib.import_module("paceline_worker.suites.fuzzed")
    cases = list(fuzzed.cases("xy", seed=2))
    assert {layout for _, layout in cases} == {
        one.params["sub_label"] for one in bundled["fuzzed"].values() if one.name == "binary"
    }
    assert len({tensors["x"].dim() for tensors, _ in cases}) > 1
    assert not all(tensors["x"].is_contiguous() for tensors, _ in cases)


@pytest.mark.slow
def test_alloc_runs_32_threads_into_its_own_buckets(tmp_path):
    # Five seconds in one process would be waited for, so a suite of the test's own shortens them.
    (tmp_path / "short.py").write_text(
        "from paceline_worker.suites.alloc import bench_alloc\nbench_alloc.__paceline__['stress']['seconds'] = 1"
    )
    assert paceline(tmp_path, "run", "short.py", *QUICK, "--out=out.json").returncode == 0
    latency = results_in(tmp_path / "out.json")["alloc [stress_threads=32] (latency_p50)"]
    histogram = latency.attachments["histogram"]
    assert (histogram["edges"], len(histogram["counts"])) == ([0.01, 0.02, 0.03, 0.04, 0.05, 0.1, 0.2], 8)
    assert latency.value >= 0.005
