"""Ordinary pull requests and projects in which a regression could hide from `ab`. Each makes `lib.cost` go up."""

import json
import sys
import textwrap

import pytest

from tests.support.git import ScratchRepository
from tests.support.measuring import CLOCK, QUICK, paceline, results_in, write_files

HEADER = "import os, pytest, lib\nfrom clock import now, spend\npytestmark = pytest.mark.benchmark(timer=now)\n"
COST = "def test_cost(benchmark):\n    benchmark(spend, lib.COST)\n"
FILE = "benchmarks/test_a.py"


def compare(tmp_path, base, head, *arguments, removed=(), **variables):
    """Each row's verdict and change by its short name, and the notices."""
    repository = ScratchRepository.create(tmp_path / "project")
    repository.commit("Base", {"clock.py": CLOCK, "lib.py": "COST = 1", **base})
    for name in removed:
        repository.git("rm", name)
    repository.commit("Head", {"lib.py": "COST = 3", **head})
    flags = arguments or ["benchmarks", "--max-pairs=1"]
    done = paceline(repository.folder, "ab", "--no-explain", "HEAD~", "HEAD", *flags, "--json", **variables)
    assert done.stdout, done.stderr
    rows = json.loads(done.stdout)["rows"]
    return {row["name"].rpartition("::")[2] + "".join(row["params"].values()): row for row in rows}, done.stderr


def changes(rows):
    return {name: None if row["change"] is None else round(row["change"], 3) for name, row in rows.items()}


def test_a_new_benchmark_that_the_base_cannot_import_hides_none_of_its_neighbours(tmp_path):
    edited = "def test_edited(benchmark):\n    benchmark(spend, {})\n"
    new = "from lib import NEW\ndef test_new(benchmark):\n    benchmark(spend, NEW)\n"
    head = {"lib.py": "COST = NEW = 3", FILE: HEADER + COST + edited.format(5) + new}
    rows, notes = compare(tmp_path, {FILE: HEADER + COST + edited.format(1)}, head)
    assert changes(rows) == {"test_cost": 2, "test_edited": None, "test_new": None}
    assert "so it is measured with its own" in notes


def test_a_conftest_that_the_base_cannot_import_hides_nothing(tmp_path):
    head = {"lib.py": "COST = NEW = 3", "benchmarks/conftest.py": "from lib import NEW"}
    rows, _ = compare(tmp_path, {FILE: HEADER + COST, "benchmarks/conftest.py": ""}, head)
    assert changes(rows) == {"test_cost": 2}


def test_what_the_head_moved_or_deleted_in_the_suite_is_gone_at_the_base_too(tmp_path):
    base = {FILE: HEADER + COST, "conftest.py": "import lib\nlib.COST *= 10"}
    head = {"benchmarks/core/test_a.py": HEADER + COST}
    rows, _ = compare(tmp_path, base, head, removed=[FILE, "conftest.py"])
    assert changes(rows) == {"test_cost": 2}


def test_an_id_that_holds_a_files_path_is_the_working_trees_on_both_sides(tmp_path):
    test = "@pytest.mark.parametrize('path', [__file__])\ndef test_of(benchmark, path):\n    benchmark(spend, lib.COST)"
    rows, _ = compare(tmp_path, {FILE: HEADER + test}, {})
    assert changes(rows) == {f"test_of[{tmp_path / 'project' / FILE}]": 2}


def test_a_test_that_needs_an_earlier_one_keeps_its_verdict_once_that_is_settled(tmp_path):
    tests = """
        import random
        LEFT = []
        def test_dump(benchmark):
            LEFT.append(benchmark(spend, lib.COST))
        def test_load(benchmark):
            # It differs between pairs, and so needs more of them than the first.
            benchmark(spend, LEFT[0] ** random.Random(hash("pair")).uniform(0.9, 1.1))
    """
    rows, _ = compare(tmp_path, {FILE: HEADER + textwrap.dedent(tests)}, {}, "benchmarks", "--budget=600")
    assert {name: row["verdict"] for name, row in rows.items()} == dict.fromkeys(
        ["test_dump", "test_load"], "regression"
    )


@pytest.mark.slow
def test_sides_that_wait_for_one_lock_are_measured_apart(tmp_path):
    test = """
        import fcntl
        def test_locked(benchmark):
            with open(os.environ["LOCK"], "w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                benchmark(spend, lib.COST)
    """
    flags = ["benchmarks", "--budget=0", "--hang-timeout=4"]
    rows, _ = compare(tmp_path, {FILE: HEADER + textwrap.dedent(test)}, {}, *flags, LOCK=str(tmp_path / "lock"))
    assert changes(rows) == {"test_locked": 2}


def test_asv_pairs_params_by_value_and_runs_no_stray_script(tmp_path):
    suite = "import lib\nfrom clock import now as timer, spend\nparams = lib.KINDS\ndef time_it(kind): spend(lib.COST)"
    base = {"asv.conf.json": "{}", "benchmarks/__init__.py": "", "benchmarks/a.py": suite}
    base |= {"lib.py": "COST, KINDS = 1, [7]", "benchmarks/scripts/plot.py": "raise SystemExit"}
    rows, _ = compare(tmp_path, base, {"lib.py": "COST, KINDS = 3, [6, 7]"})
    assert changes(rows) == {"a.time_it6": None, "a.time_it7": 2}


@pytest.mark.parametrize("editable", [False, True])
def test_a_package_that_pip_installed_from_the_tree_is_each_sides_own_in_subprocesses_too(tmp_path, editable):
    site, project = tmp_path / "site-packages", tmp_path / "project/packages/deep"
    installed = {"deep.pth": f"{project}/python"} if editable else {"deep/__init__.py": "COST = 3"}
    about = {"METADATA": "Name: deep", "RECORD": f"{next(iter(installed))},,"}
    about["direct_url.json"] = json.dumps({"url": project.as_uri()})
    write_files(site, installed | {f"deep-1.dist-info/{name}": text for name, text in about.items()})
    code = "import deep; print(deep.COST)"
    ask = f"import subprocess, sys\nCOST = int(subprocess.check_output([sys.executable, '-c', {code!r}]))"
    module = "packages/deep/python/deep/__init__.py"
    base, head = {module: "COST = 1", "lib.py": ask, FILE: HEADER + COST}, {module: "COST = 3", "lib.py": ask}
    assert changes(compare(tmp_path, base, head, PYTHONPATH=str(site))[0]) == {"test_cost": 2}


def test_a_suite_that_imports_only_its_own_helpers_gets_a_notice(tmp_path):
    test = "from . import helper\ndef test_a(benchmark):\n    benchmark(int)"
    _, notes = compare(tmp_path, {FILE: test, "benchmarks/__init__.py": "", "benchmarks/helper.py": ""}, {})
    assert "imported no module from the checkout" in notes


def test_a_command_that_newly_fails_after_its_results_is_a_failure(tmp_path):
    script = "import lib\nprint('name,seconds\\na,1')\nraise SystemExit(lib.COST > 1)"
    base = {"paceline.toml": f'[suites.tool]\ncommand = "{sys.executable} tool.py"', "tool.py": script}
    rows, _ = compare(tmp_path, base, {}, "tool", "--budget=0")
    assert rows["tool"]["verdict"] == "failure"


def test_a_src_that_is_itself_a_package_hides_no_other_module(tmp_path):
    test = "import colorsys, src.colorsys\ndef test_a(benchmark):\n    benchmark(colorsys.rgb_to_hls, 0, 0, 0)"
    write_files(tmp_path, {"src/__init__.py": "", "src/colorsys.py": "", FILE: test})
    done = paceline(tmp_path, "run", "benchmarks", *QUICK)
    assert done.returncode == 0, done.stderr


def test_tests_that_reach_the_fixture_indirectly_are_found_and_fail_like_others(tmp_path):
    files = {
        "conftest.py": "import pytest\n@pytest.fixture\ndef timed(benchmark):\n    return benchmark",
        FILE: "def test_late(request):\n    request.getfixturevalue('benchmark')(function_to_benchmark=int)",
        "benchmarks/test_b.py": "import absent\ndef test_b(timed): ...",
    }
    write_files(tmp_path, files)
    assert paceline(tmp_path, "run", "benchmarks", *QUICK, "--out=out.json").returncode == 0
    results = results_in(tmp_path / "out.json")
    assert {name: bool(one.samples) for name, one in results.items()} == {
        f"{FILE}::test_late": True,
        "benchmarks/test_b.py": False,
    }
