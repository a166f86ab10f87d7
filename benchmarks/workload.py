"""Workload W1: 300 benchmarks × 10 samples × 100 commits, and a client that times a server on loopback."""

import functools
import hashlib
import http.client
import json
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from paceline.stats.nanstats import Floats


@dataclass(frozen=True)
class Workload:
    benchmarks: int = 300
    samples: int = 10
    commits: int = 100
    steps: float = 0  # The share of the benchmarks that each commit slows by 20% for good.

    @property
    def results(self) -> int:
        return self.benchmarks * self.commits

    def timings(self, commit: int) -> Floats:
        """Benchmarks by samples, seeded, with 1% of noise between runs and 2% between samples."""
        levels = np.random.default_rng(0).lognormal(-6, 2, (self.benchmarks, 1))
        noise = np.random.default_rng([1, commit])
        if self.steps:
            levels[np.random.default_rng(2).integers(0, round(1 / self.steps), self.benchmarks) < commit] *= 1.2
        return levels * noise.normal(1, 0.01, levels.shape) * noise.normal(1, 0.02, (self.benchmarks, self.samples))

    def measurements(self, commit: int) -> dict[str, list[float]]:
        return {name_of(index): row for index, row in enumerate(self.timings(commit).tolist())}

    def run(self, commit: int, /, **fields: Any) -> bytes:
        """The body that uploads one commit to Paceline."""
        run = {
            "commit": {"sha": sha_of(commit), "parents": [sha_of(commit - 1)], "time": time_of(commit).isoformat()},
            "branch": "main",
            "testbed": {"name": "m1"},
            "results": [{"name": name, "samples": samples} for name, samples in self.measurements(commit).items()],
        }
        return json.dumps(run | fields).encode()


def name_of(index: int) -> str:
    return f"suite{index // 100}.bench_{index:03}"


def sha_of(commit: int) -> str:
    return hashlib.sha1(str(commit).encode()).hexdigest()


def time_of(commit: int) -> datetime:
    return datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=commit)


class Caller:
    """The standard library's client, which adds the least time of its own."""

    def __init__(self, port: int, prefix: str = "", headers: Mapping[str, str] | None = None) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=600)
        self._prefix = prefix
        self._headers = dict(headers or {})
        self._last_used = time.monotonic()

    def __call__(self, path: str, body: bytes | None = None) -> bytes:
        if time.monotonic() - self._last_used > 1:  # The server may have closed an idle connection.
            self._connection.close()
        self._connection.request("GET" if body is None else "POST", self._prefix + path, body, self._headers)
        response = self._connection.getresponse()
        reply = response.read()
        self._last_used = time.monotonic()
        if response.status >= 400:
            raise RuntimeError(f"{path}: HTTP {response.status}: {reply[:300]!r}")
        return reply


@dataclass(frozen=True)
class Stopwatch:
    """Times requests by the wall clock or, given the servers' processes, by the processor time that those spend."""

    pids: Sequence[int] = ()

    def total(self, action: Callable[[], object]) -> float:
        start = self._now()
        action()
        return self._now() - start

    def typical(self, action: Callable[[int], object], repeats: int, first: int = 0) -> float:
        """`action` gets the number of the repeat, so that it can ask something new each time and no cache answers."""
        return self.average([self.total(functools.partial(action, first + repeat)) for repeat in range(repeats)])

    def average(self, times: Sequence[float]) -> float:
        """Processor time comes in ticks that are longer than a request, so for it this is a mean."""
        return statistics.fmean(times) if self.pids else statistics.median(times)

    def _now(self) -> float:
        if not self.pids:
            return time.perf_counter()
        return float(sum(sum(process.cpu_times()[:4]) for pid in self.pids for process in _tree(pid)))


def peak_bytes(pid: int) -> int:
    """The most resident memory that the largest process in the tree has had. Only Linux tells."""
    statuses = (Path(f"/proc/{process.pid}/status").read_text() for process in _tree(pid))
    return 1024 * max(int(status.partition("VmHWM:")[2].split()[0]) for status in statuses)


def _tree(pid: int) -> list[psutil.Process]:
    root = psutil.Process(pid)
    return [root, *root.children(recursive=True)]
