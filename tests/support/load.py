"""Load for the tests of faults, and the check that a project holds exactly what it was sent."""

import contextlib
import itertools
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from tests.support.runs import Json, trunk_run
from tests.support.service import RemoteProject
from tests.support.waiting import eventually


def sizes(name: str, quick: object, full: object) -> pytest.MarkDecorator:
    """Runs a test at the quick size in the ordinary suite, and at the full size under `make soak`."""
    cases = [pytest.param(quick, id="quick"), pytest.param(full, id="full", marks=pytest.mark.soak)]
    return pytest.mark.parametrize(name, cases)


def paceline(*arguments: object, env: dict[str, str] | None = None) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", "paceline", *map(str, arguments)]
    return subprocess.run(command, env=os.environ | (env or {}), capture_output=True, text=True, check=False)


def numbered_run(number: int) -> Json:
    """Several blocks of results and one new series, so that a run stored in part would show."""
    names = [*(f"b{index}" for index in range(150)), f"new{number}"]
    results = [{"name": name, "samples": [1.0 + index, number + 0.5]} for index, name in enumerate(names)]
    return trunk_run(number, results, key=str(number))


def stored_numbers(project: RemoteProject) -> set[int]:
    """Of the numbered runs in a project, having checked that each is there once and whole."""
    found = []
    for listed in project.get("/runs", limit=10_000)["items"]:
        run = project.get(f"/runs/{listed['id']}")
        found.append(int(run["key"]))
        sent = numbered_run(found[-1])["results"]
        assert {r["name"]: r["samples"] for r in run["results"]} == {r["name"]: r["samples"] for r in sent}
    assert len(found) == len(set(found))
    return set(found)


@contextlib.contextmanager
def repeating(action: Callable[[], object], threads: int) -> Iterator[None]:
    """Does `action` again and again in the background. What it raises is raised at the end."""
    done = threading.Event()

    def repeat() -> None:
        while not done.is_set():
            action()

    with ThreadPoolExecutor(threads) as pool:
        futures = [pool.submit(repeat) for _ in range(threads)]
        try:
            yield
        finally:
            done.set()
    for future in futures:
        future.result()


class Uploads:
    """Sends numbered runs, each once, and keeps what became of them."""

    def __init__(self, project: RemoteProject) -> None:
        self._project = project
        self._numbers = itertools.count()
        self.acknowledged: list[int] = []
        self.unanswered: list[int] = []
        self.refusals: list[httpx2.Response] = []

    def send_one(self) -> None:
        number = next(self._numbers)
        try:
            response = self._project.request("POST", "/runs", json=numbered_run(number))
        except httpx2.TransportError as error:
            if not isinstance(error, httpx2.ConnectError):
                self.unanswered.append(number)
            time.sleep(0.05)
            return
        if response.status_code == 201:
            self.acknowledged.append(number)
        else:
            self.refusals.append(response)
            time.sleep(0.05)

    def await_more(self, count: int) -> None:
        goal = len(self.acknowledged) + count
        eventually(lambda: len(self.acknowledged) >= goal)
