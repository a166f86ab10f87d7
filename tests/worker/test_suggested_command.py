"""The `paceline ab` line of a comment, taken from a real comment and run in a shell as its reader would."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.git import ScratchRepository
from tests.support.markdown import Rendered
from tests.support.measuring import CLOCK, QUICK, paceline

TESTS = f"""{CLOCK}
import pytest, prices

@pytest.mark.benchmark(timer=now)
@pytest.mark.parametrize("item", ["it's n=2*3", "steady"])
def test_buy(benchmark, item):
    benchmark(spend, 1 if item == "steady" else prices.COST)
"""
SLOWER, STEADY = (f"my perf/test_shop.py::test_buy[{item}]" for item in ("it's n=2*3", "steady"))
DECLARATION = '[suites.shop]\npath = "my perf"\n'


@pytest.mark.parametrize(
    ("folder", "suite"),
    [("my perf", "test_shop.py"), pytest.param(".", "shop", marks=pytest.mark.slow)],
    ids=["path", "declared"],
)
def test_the_line_measures_the_slower_benchmark_in_turn_and_settles_the_comment(sqlite_server, tmp_path, folder, suite):
    project, repository = sqlite_server.project(), ScratchRepository.create(tmp_path / "shop")
    files = {"my perf/test_shop.py": TESTS, "pytest.ini": "", "paceline.toml": DECLARATION, "prices.py": "COST = 1"}

    def run(*flags):
        done = paceline(repository.folder / folder, "run", suite, *QUICK, *flags, **project.env)
        assert done.returncode == 0, done.stderr

    def rows():
        return {row["name"]: (row["verdict"], row["paired"]) for row in project.get("/pulls/1")["rows"]}

    def commands():
        comment = project.request("GET", "/pulls/1/comment").raise_for_status().text
        return [code for code in Rendered(comment).code if code.startswith("paceline ab ")]

    repository.commit("Base", files)
    run()
    repository.git("switch", "--create", "topic")
    repository.commit("Head", {"prices.py": "COST = 1.25"})
    run("--pull=1")
    assert rows() == {SLOWER: ("suspect", False), STEADY: ("unchanged", False)}

    [line] = commands()
    variables = os.environ | project.env | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["sh", "-c", line], cwd=repository.folder, env=variables, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert rows() == {SLOWER: ("regression", True), STEADY: ("unchanged", False)}
    assert commands() == []
