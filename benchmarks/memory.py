"""The service's memory under large and hostile bodies: `python -m benchmarks.memory [WORD]...`. Needs Linux."""

import gzip
import json
import random
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.service import Server

_HEAD = b'{"commit": {"sha": "a"}, "branch": "main", "testbed": {"name": "cpu"}, "key": "%d", "results": '


def _run(results: int, samples: int, key: int = 0) -> bytes:
    chance = random.Random(key)
    rows = [
        {"name": f"bench_{n}", "params": {"size": n % 7}, "samples": [chance.random() for _ in range(samples)]}
        for n in range(results)
    ]
    return _HEAD % key + json.dumps(rows).encode() + b"}"


def _repeated(item: bytes, count: int, inside: bytes = b"%b") -> bytes:
    return _HEAD % 0 + inside % (b"[" + (item + b",") * count + item + b"]") + b"}"


# Each is sent to a new service, all of its bodies at once.
_CASES: dict[str, Callable[[], list[bytes]]] = {
    "200 runs of 300 results at once": lambda: [_run(300, 10, key) for key in range(200)],
    "50,000 results of 10 samples": lambda: [_run(50_000, 10)],
    "Four of those at once": lambda: [_run(50_000, 10, key) for key in range(4)],
    "80,000 results of 35 samples": lambda: [_run(80_000, 35)],
    "20 million empty results": lambda: [_repeated(b"{}", 20_000_000)],
    "A million wrong samples": lambda: [_repeated(b'""', 999_999, b'[{"name": "a", "samples": %b}]')],
    "30 million samples": lambda: [_repeated(b"1", 30_000_000, b'[{"name": "a", "samples": %b}]')],
    "20 gzip bombs of 100 MB at once": lambda: [gzip.compress(b" " * 100_000_000, 1)] * 20,
}


def _mebibytes(pid: int, field: str) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().split(f"{field}:")[1].split()[0]) // 1024


def _measure(bodies: list[bytes]) -> str:
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(f"sqlite:///{folder}/paceline.db") as server,
        ThreadPoolExecutor(len(bodies)) as pool,
    ):
        project, pid = server.project(), server.process.pid
        idle, start = _mebibytes(pid, "VmRSS"), time.perf_counter()
        statuses = set(pool.map(lambda body: project.request("POST", "/runs", content=body).status_code, bodies))
        seconds = time.perf_counter() - start
        project.get("/changes", fresh=True)
        return f"{sorted(statuses)} | {seconds:.1f} | {idle} | {_mebibytes(pid, 'VmHWM')} | {_mebibytes(pid, 'VmRSS')}"


def main() -> None:
    print("| Sent | Statuses | Seconds | MiB before | At the peak | After analysis |\n|---|---|---|---|---|---|")
    for name, bodies in _CASES.items():
        if not sys.argv[1:] or any(word in name for word in sys.argv[1:]):
            print(f"| {name} | {_measure(bodies())} |", flush=True)


if __name__ == "__main__":
    main()
