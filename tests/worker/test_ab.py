"""`paceline ab`, as a user runs it. The Timers have a clock that the project's code winds on, so no noise enters."""

import json
import os
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest

from paceline.wire import ResultFile
from tests.support.git import ScratchRepository
from tests.support.measuring import CLOCK

HEADER = """
import os, pathlib, random, sys, torch
from torch.utils.benchmark import Timer

NOW = [0.0]

def spend(milliseconds):
    NOW[0] += milliseconds / 1000

def costing(milliseconds, **labels):
    return Timer("spend(cost())", timer=lambda: NOW[0], globals={"spend": spend, "cost": milliseconds}, **labels)
"""
SUITE = f"""{HEADER}
import shop
from helper import SCALE

def bench_prices():
    for name, cost in shop.COSTS.items():
        yield costing(lambda: SCALE * cost(), label=name)

def bench_beside_the_suite():
    return costing(lambda: int((pathlib.Path(__file__).parents[1] / "cost.txt").read_text()))

def bench_removed():
    yield costing(shop.removed, label="removed", description="large")

def bench_new_module():
    import novelty
    return costing(lambda: 1)

def bench_broken_everywhere():
    raise RuntimeError("never worked")

def bench_mapped():
    import mapped
    return costing(lambda: mapped.COST)

def bench_watched():
    def watch():
        with open(os.environ["WATCH"], "a") as log:
            print(shop.SIDE, os.getpid(), hash("seed"), id(torch.Tensor), len(os.sched_getaffinity(0)), file=log)
        return 1
    return costing(watch)
"""
BASE_SHOP = """
import os
SIDE = "base"
COSTS = {"same": lambda: 1, "crash": lambda: 1, "slower": lambda: 1, "faster": lambda: 2}
removed = lambda: 1
"""
HEAD_SHOP = """
import os
SIDE = "head"
COSTS = {"faster": lambda: 1, "new": lambda: 1, "crash": os.abort, "slower": lambda: 1.04, "same": lambda: 1}
"""
# What editable installs do: one puts a folder on the path, and one maps names to files, before all other finders.
EDITABLE = """
import importlib.util, sys
sys.path.append("{0}/src")
class Finder:
    def find_spec(name, path, target=None):
        file = {{"shop": "{0}/src/shop/__init__.py", "mapped": "{0}/python/mapped.py"}}.get(name)
        return file and importlib.util.spec_from_file_location(name, file)
sys.meta_path.insert(0, Finder)
"""
SMALL_SUITE = f"{HEADER}\nimport lib\ndef bench_work():\n    return costing(lib.cost)\n"
# Its processes start quickly, since they do not import torch.
PYTEST_SUITE = f"""{CLOCK}
import os, pytest, lib

@pytest.mark.benchmark(timer=now)
def test_work(benchmark):
    def work():
        with open(os.environ["WATCH"], "a") as log:
            print(os.getppid(), hash("seed"), len(os.sched_getaffinity(0)), file=log)
        spend(lib.cost())
    benchmark(work)
"""
AS_ON_MACOS = """
import os, types
from paceline_worker.harnesses.python import fork_server
fork_server.sys = types.SimpleNamespace(platform="darwin")
open("../pid", "w").write(str(os.getpid()))
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="Pinning and forking need Linux")


def ab(folder, *arguments, prelude="", **variables):
    ambient = {
        name: value for name, value in os.environ.items() if not name.startswith(("PACELINE_", "GITHUB_", "CI_"))
    }
    own = {"PACELINE_CACHE": str(folder.parent / "cache"), "PACELINE_SPOOL": str(folder.parent / "spool")}
    command = [
        sys.executable,
        "-P",
        "-c",
        f"{prelude}\nfrom paceline.cli import main\nmain()",
        "ab",
        "--no-explain",
        *arguments,
    ]
    return subprocess.run(command, cwd=folder, env=ambient | own | variables, capture_output=True, text=True)


def verdicts(comparison):
    return {row["name"]: row["verdict"] for row in comparison["rows"]}


def who_went_first(calls):
    """The side that began each of a pair's last turns. `calls` has a letter for each call, "b" or "h"."""
    length = len(calls) - len(calls.rstrip(calls[-1]))  # Of one side's turn.
    base, head = "b" * length, "h" * length
    return re.search(f"({base}{head}|{head}{base})+$", calls)[0][:: 2 * length]


@pytest.fixture(scope="module")
def compared(tmp_path_factory, sqlite_server):
    """A pull request of a project that is installed in editable mode."""
    scratch = tmp_path_factory.mktemp("ab")
    repository = ScratchRepository.create(scratch / "project")
    base = {"src/shop/__init__.py": BASE_SHOP, "python/mapped.py": "COST = 1", "cost.txt": "1"}
    repository.commit("Base", base | {"benchmarks/suite.py": "stale", "benchmarks/helper.py": "SCALE = 5"})
    repository.git("switch", "--create", "topic")
    head = {"src/shop/__init__.py": HEAD_SHOP, "python/mapped.py": "COST = 2", "cost.txt": "2", "src/novelty.py": ""}
    repository.commit("Head", head | {"benchmarks/suite.py": SUITE, "benchmarks/helper.py": "SCALE = 1"})
    (scratch / "sitecustomize.py").write_text(EDITABLE.format(repository.folder))
    project = sqlite_server.project()
    variables = {"PYTHONPATH": str(scratch), "WATCH": str(scratch / "watch"), **project.env}
    flags = ["--json", "--pull=7", f"--out={scratch}/out.json", "--budget=600"]
    done = ab(repository.folder, "main", "topic", "benchmarks/suite.py", *flags, **variables)
    assert done.returncode == 1, done.stderr
    return SimpleNamespace(
        repository=repository,
        project=project,
        comparison=json.loads(done.stdout),
        file=ResultFile.model_validate_json((scratch / "out.json").read_bytes()),
        watched=[line.split() for line in (scratch / "watch").read_text().splitlines()],
    )


@pytest.fixture
def small(tmp_path):
    repository = ScratchRepository.create(tmp_path / "project")
    repository.commit("Base", {"lib.py": "cost = lambda: 1", "suite.py": SMALL_SUITE})
    return repository


def test_each_side_runs_its_own_code_under_the_heads_suite(compared):
    assert verdicts(compared.comparison) == {
        "same": "unchanged",
        "watched": "unchanged",
        "slower": "regression",
        "mapped": "regression",
        "beside_the_suite": "regression",
        "faster": "improvement",
        "crash": "failure",
        "removed": "failure",
        "new": "added",
        "new_module": "added",
        "broken_everywhere": "trunk",
    }
    rows = {row["name"]: row for row in compared.comparison["rows"]}
    assert rows["slower"]["change"] == pytest.approx(0.04)
    assert "SIGABRT" in rows["crash"]["error"]
    assert rows["removed"]["params"]["description"] == "large"
    assert not compared.repository.git("status", "--porcelain", "--ignored")


def test_the_service_gives_the_stored_pairs_the_same_verdicts(compared):
    assert compared.file.paired_with == compared.repository.git("rev-parse", "main")
    judged = compared.project.get("/pulls/7")
    assert verdicts(judged) == verdicts(compared.comparison)
    assert all(row["paired"] for row in judged["rows"])


def test_a_settled_benchmark_is_measured_no_further(compared):
    pairs = {result.name: len(result.by_process()) for result in compared.file.results}
    assert pairs["new"] == 1 < pairs["mapped"] < pairs["same"] == 4


@on_linux
def test_pairs_differ_in_seed_and_layout_and_take_turns_in_random_order_on_one_core(compared):
    sides, pids, hashes, addresses, cores = zip(*compared.watched, strict=True)
    assert len(set(hashes)) == len(set(addresses)) == 4
    assert len(set(pids)) >= 8
    assert sum(count != "1" for count in cores) <= len(set(pids))  # Each process first tries the statement, untimed.
    pairs = ("".join(side[0] for side, own in zip(sides, hashes, strict=True) if own == seed) for seed in set(hashes))
    assert {first for calls in pairs for first in who_went_first(calls)} == {"b", "h"}


def twice_as_slow(small, *flags, prelude=""):
    """The comparison's one result, and the parents, hashes and counts of cores that its calls saw."""
    small.commit("Suite", {"test_work.py": PYTEST_SUITE})
    small.commit("Slower", {"lib.py": "cost = lambda: 2"})
    watch, out = small.folder.parent / "watch", small.folder.parent / "out.json"
    arguments = ["HEAD~", "HEAD", "test_work.py", "--json", "--budget=600", f"--out={out}", *flags]
    done = ab(small.folder, *arguments, prelude=prelude, WATCH=str(watch))
    assert done.returncode == 1, done.stderr
    assert json.loads(done.stdout)["rows"][0]["change"] == pytest.approx(1)
    [result] = ResultFile.model_validate_json(out.read_bytes()).results
    return result, *map(set, zip(*map(str.split, watch.read_text().splitlines()), strict=True))


@on_linux
def test_min_pairs_measures_on_what_is_settled_and_no_pin_leaves_it_every_core(small):
    result, _, hashes, cores = twice_as_slow(small, "--min-pairs=6", "--no-pin")
    assert len(result.by_process()) == len(hashes) == 6
    assert cores == {str(len(os.sched_getaffinity(0)))}


@on_linux
def test_without_forking_each_pair_is_started_afresh_with_one_seed(small):
    result, parents, hashes, _ = twice_as_slow(small, prelude=AS_ON_MACOS)
    assert parents == {(small.folder.parent / "pid").read_text()}
    assert 1 < len(hashes) == len(result.by_process()) < 6


def test_uncommitted_changes_are_measured_and_stay_out_of_trunks_history(small, sqlite_server):
    (small.folder / "lib.py").write_text("from untracked import cost")
    (small.folder / "untracked.py").write_text("cost = lambda: 2")
    project = sqlite_server.project()
    done = ab(small.folder, "HEAD", ".", "suite.py", "--json", "--budget=600", **project.env)
    assert done.returncode == 1, done.stderr
    comparison = json.loads(done.stdout)
    assert comparison["head"].startswith("uncommitted-")
    assert not any(series["points"] for series in project.get("/history", name="work")["series"])
    assert verdicts(project.get("/compare", base=comparison["base"], head=comparison["head"])) == {"work": "regression"}


def test_what_the_budget_cannot_settle_is_inconclusive(small):
    done = ab(small.folder, "HEAD", "HEAD", ".", "--budget=0", "--strict", "--out=../out.json")
    assert done.returncode == 1, done.stderr
    assert json.loads((small.folder.parent / "out.json").read_text())["suite"] == small.folder.name
    assert done.stdout.startswith("Inconclusive: 1 unchanged. 1 of 1 benchmark was not settled")


def test_sides_that_do_not_fit_on_one_gpu_together_are_skipped_and_one_that_never_fits_fails(small, tmp_path):
    suite = f"""{SMALL_SUITE}
import fcntl, torch
GPU = open({str(tmp_path / "gpu")!r}, "w")
def fill_gpu():
    try:
        fcntl.flock(GPU, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise torch.OutOfMemoryError("CUDA out of memory") from None
    return 1
def overfill_gpu():
    if lib.GREEDY:
        raise torch.OutOfMemoryError("CUDA out of memory")
    return 1
def bench_gpu():
    yield costing(fill_gpu, label="large")
    yield costing(overfill_gpu, label="greedy")
    yield costing(lib.cost, label="after")
"""
    for greedy in (False, True):
        small.commit("Change", {"suite.py": suite, "lib.py": f"cost = lambda: 1\nGREEDY = {greedy}"})
    done = ab(small.folder, "HEAD~", "HEAD", "suite.py", "--json", "--budget=0")
    assert verdicts(json.loads(done.stdout)) == {"work": "unchanged", "greedy": "failure", "after": "unchanged"}
    assert "Skipped large [num_threads=1]: its two sides do not fit" in done.stderr


def test_a_benchmark_that_writes_to_a_large_file_leaves_the_users_own_alone(small):
    (small.folder / "benchmarks").mkdir()
    (data := small.folder / "benchmarks/data.a.bin").write_bytes(bytes(2**21))
    writing = "open(pathlib.Path(__file__).with_name('data.a.bin'), 'r+b').write(b'written')"
    (small.folder / "benchmarks/suite.py").write_text(f"{SMALL_SUITE}\n{writing}")
    done = ab(small.folder, "HEAD", "HEAD", "benchmarks", "--json", "--budget=0")
    assert verdicts(json.loads(done.stdout)) == {"work": "unchanged"}
    assert not any(data.read_bytes())


def test_two_interpreters_compare_with_no_repository(tmp_path):
    (folder := tmp_path / "plain").mkdir()
    (folder / "suite.py").write_text(SMALL_SUITE)
    (folder / "lib.py").write_text("import os\ncost = lambda: int(os.environ['COST'])")
    for cost in (1, 3):
        (folder / f"python{cost}").write_text(f'#!/bin/sh\nCOST={cost} exec "{sys.executable}" "$@"')
        (folder / f"python{cost}").chmod(0o755)
    done = ab(folder, "./python1", "./python3", "suite.py", "--json", "--max-pairs=1")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["rows"][0]["change"] == pytest.approx(2)


def test_a_project_that_torch_imports_is_still_each_sides_own(small):
    installed = pytest.importorskip("typing_extensions").__file__
    for cost in (1, 3):
        own = f"exec(open({installed!r}).read())\ncost = lambda: {cost}"
        small.commit("Vendor", {"typing_extensions.py": own, "lib.py": "from typing_extensions import cost"})
    done = ab(small.folder, "HEAD~", "HEAD", "suite.py", "--json", "--max-pairs=1")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["rows"][0]["change"] == pytest.approx(2)


def test_a_module_that_escapes_the_checkout_stops_the_comparison(small):
    load = "import importlib.machinery as m\ncost = m.SourceFileLoader('fixed', {!r}).load_module().cost"
    small.commit("Escape", {"fixed.py": "cost = lambda: 1", "lib.py": load.format(str(small.folder / "fixed.py"))})
    done = ab(small.folder, "HEAD", "HEAD", "suite.py")
    assert done.returncode == 2
    assert "fixed was imported from" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere", "HEAD", "suite.py"], "no commit 'nowhere'"),
        (["HEAD", "HEAD", "absent.py"], "absent.py: no such file"),
        (["HEAD", sys.executable, "suite.py"], "two interpreters, or two revisions"),
        (["HEAD", "HEAD", "suite.py", "--build=echo oops; false"], "exited with status 1\noops"),
        (["HEAD", "HEAD", "suite.py", "--build=sleep 600", "--build-timeout=0.2"], "0.2 s"),
    ],
)
def test_a_slip_is_refused_before_any_measuring(small, arguments, message):
    done = ab(small.folder, *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
