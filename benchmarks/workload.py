"""Workload W1: 300 benchmarks × 10 samples × 100 commits, and a client that times a server on loopback."""

import hashlib
import http.client
import json
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import psutil


@dataclass(frozen=True)
class Workload:
    benchmarks: int = 300
    samples: int = 10
    commits: int = 100

    @property
    def results(self) -> int:
        return self.benchmarks * self.commits

    def measurements(self, commit: int) -> dict[str, list[float]]:
        """Seeded timings with 1% of noise between runs and 2% between samples."""
        levels = np.random.default_rng(0).lognormal(-6, 2, (self.benchmarks, 1))
        noise = np.random.default_rng([1, commit])
        values = levels * noise.normal(1, 0.01, levels.shape) * noise.normal(1, 0.02, (self.benchmarks, self.samples))
        return {name_of(index): row for index, row in enumerate(values.tolist())}

    def run(self, commit: int, **fields: Any) -> bytes:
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


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def median_seconds(action: Callable[[int], object], repeats: int) -> float:
    """`action` gets the number of the repeat, so that it can ask something new each time and no cache answers."""
    return statistics.median(seconds(lambda: action(repeat)) for repeat in range(repeats))  # noqa: B023


def resident_bytes(pid: int) -> int:
    """Of the largest process in the tree: a supervisor that only waits is not counted."""
    root = psutil.Process(pid)
    return int(max(process.memory_info().rss for process in [root, *root.children(recursive=True)]))
