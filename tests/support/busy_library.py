"""A real repository whose one function takes as long as each commit says, and real workers on it."""

import contextlib
import os
import random
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from paceline_worker.git import Repository
from tests.support.git import ScratchRepository
from tests.support.measuring import CLOCK
from tests.support.service import RemoteProject

SUITE_PATH = "benchmarks/sums.py"
SUITE = """\
from torch.utils.benchmark import Timer

import library


def bench_total():
    yield Timer("library.total()", globals={"library": library}, label="total")
"""
PARAMS = {"num_threads": "1"}
# On a wound clock a call takes a time in proportion to the library's rounds, with no noise.
_WORK = f"""{CLOCK}
import library

def work():
    spend(library.total() ** 0.5 / 1000)
"""
WOUND_SUITE = f"""{_WORK}
from torch.utils.benchmark import Timer

def bench_total():
    yield Timer("work()", globals=globals(), timer=now, label="total")
"""
# For tests that need many pairs: its processes start quickly, since they do not import torch.
PYTEST_SUITE = f"""{_WORK}
import pytest

@pytest.mark.benchmark(timer=now)
def test_total(benchmark):
    benchmark(work)
"""


def library(rounds: int) -> dict[str, str]:
    return {"library.py": f"def total():\n    return sum(range({rounds}))\n"}


class BusyLibrary:
    def __init__(self, folder: Path, project: RemoteProject) -> None:
        self.folder, self.project = folder, project
        self._benchmark: dict[str, object] = {"name": "total", "params": PARAMS}
        self.repository = ScratchRepository.create(folder / "repository")
        self._noise = random.Random(0)

    def commit(self, title: str, files: dict[str, str] | None = None) -> str:
        return self.repository.commit(title, files)

    def start(self, commits: int, suite: str = SUITE) -> str:
        """A trunk that CI has measured. Returns its tip."""
        if suite == PYTEST_SUITE:
            self._benchmark = {"name": f"{SUITE_PATH}::test_total"}
        for number in range(commits):
            tip = self.commit(f"Commit {number}", None if number else {SUITE_PATH: suite, **library(2000)})
            self.report(tip, 1.0)
        return tip

    def propose(self, number: int, files: dict[str, str], reported: float) -> str:
        base = self.repository.git("rev-parse", "main")
        self.repository.git("checkout", "-b", f"topic-{number}", base)
        head = self.commit(f"Topic {number}", files)
        self.repository.git("checkout", "main")
        self.report(head, reported, branch=f"topic-{number}", pull={"number": number, "base": base})
        return head

    def report(self, sha: str, level: float, **fields) -> None:
        """What CI would upload, made up: only the workers' measurements need be real."""
        commit = Repository(self.repository.folder).commit(sha).model_dump(mode="json")
        result = self._benchmark | {"samples": [3e-5 * level * self._noise.gauss(1, 0.003)]}
        run = {"commit": commit, "branch": "main", "testbed": {"name": "cpu"}, "suite": "sums", "results": [result]}
        self.project.upload(run | fields)

    @contextlib.contextmanager
    def worker(self, name: str, *flags: str, repo: str | None = None, **variables: str) -> Iterator[subprocess.Popen]:
        """Each has a cache and a lock of its own, as on a host of its own."""
        host = self.folder / name
        host.mkdir(exist_ok=True)
        command = [sys.executable, "-m", "paceline", "worker", SUITE_PATH, "--testbed=cpu", f"--name={name}", *flags]
        command += [f"--repo={repo or self.repository.folder}", f"--lock-dir={host}"]
        own = {"PACELINE_CACHE": str(host), "TMPDIR": str(host)}
        environment = os.environ | self.project.holding("worker").env | own | variables
        with subprocess.Popen(command, cwd=host, env=environment) as process:
            try:
                yield process
            finally:
                process.terminate()
