"""Fresh pairs of processes, at the price of one import of the harness's tool for each pair.

A pair is forked from a fork server that no other pair uses. So pairs differ in hash seed and memory layout as any fresh
processes do, while the two sides of a pair start with the same ones, and that luck cancels. Further forks from one
server are cheap, but they are not fresh, and count as the same pair.
"""

import contextlib
import dataclasses
import functools
import json
import os
import random
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from typing import Self

from paceline_worker.harnesses.python.process import START_TIMEOUT, Launch, Spawn
from paceline_worker.host.processes import kill_group

_MOST_AT_ONCE = 4  # Servers wait in memory for their pair.
_MOST_DEPENDENCIES = 300  # They go on a command line.
_STANDARD = sys.stdlib_module_names


class ForkServers:
    """Starts servers in batches, on all cores, and never while something is being timed."""

    def __init__(self, base: Launch, head: Launch, tool: str) -> None:
        self._launches, self._tool = (base, head), tool
        neutral = dataclasses.replace(base, import_path=())
        self._served = [neutral] if base.python == head.python else [base, head]
        self._forks = sys.platform == "linux"  # Elsewhere the system's libraries do not survive a fork.
        self._waiting: list[list[_ForkServer]] = []
        self._current: list[_ForkServer] = []
        self._dependencies: list[tuple[str, object]] = []
        self._pair: int | None = None
        self._seed = random.randrange(2**31)  # So that runs which are pooled share no hash seed.
        self.cost = 0.0  # The seconds that the servers of one pair took to start.
        self.users = 0  # The suites that share them.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close_waiting()
        _close(self._current)

    def preload(self, dependencies: Sequence[tuple[str, object]]) -> None:
        """Have the servers of later pairs import these too, if they are more than the tool has."""
        loaded = self._current[0].modules if self._current else set()
        if len(self._served) == 1 and any(name.partition(".")[0] not in loaded | _STANDARD for name, _ in dependencies):
            self._dependencies = list(dependencies)[:_MOST_DEPENDENCIES]
            self._close_waiting()

    def spawners(self, pair: int, launches: Sequence[Launch]) -> list[Spawn]:
        """What starts the base's process and the head's in this pair, and their replacements."""
        if pair != self._pair:
            _close(self._current)
            while self._forks and not self._waiting:
                self._start_batch()
            self._pair, self._current = pair, self._waiting.pop() if self._forks else []
            self._seed += 1
        if not self._current:
            return [launch.spawner(self._seed) for launch in launches]
        servers = self._current[0], self._current[-1]
        return [functools.partial(server.fork, launch) for server, launch in zip(servers, launches, strict=True)]

    def _start_batch(self) -> None:
        began = time.monotonic()
        for _ in range(max(1, min(len(os.sched_getaffinity(0)), _MOST_AT_ONCE) // len(self._served))):
            self._seed += 1
            self._waiting.append([])
            for launch in self._served:
                self._waiting[-1].append(_ForkServer(launch, self._seed, self._tool, self._dependencies))
        imported = [server.await_modules() for servers in self._waiting for server in servers]
        self.cost = (time.monotonic() - began) / len(self._waiting)
        is_neutral = all(imported) and imported[0].isdisjoint(self._own_modules())
        if self._dependencies and not is_neutral:
            self._dependencies = []
            self._close_waiting()
        # The project may be the tool itself, or something that the tool imports. Then each side needs its own server.
        elif len(self._served) == 1 and not is_neutral:
            self._served = list(self._launches)
            self._close_waiting()
        elif not all(imported):
            self._forks = False  # An ordinary process will say what is wrong.
            self._close_waiting()

    def _close_waiting(self) -> None:
        while self._waiting:
            _close(self._waiting.pop())

    def _own_modules(self) -> set[str]:
        folders = [folder for launch in self._launches for folder in launch.import_path]
        return {
            path.name.partition(".")[0]
            for folder in folders
            for path in folder.iterdir()
            if path.suffix in (".py", ".so") or os.path.exists(path / "__init__.py")  # noqa: PTH110  It never raises.
        } - {"__main__"}


class _ForkServer:
    def __init__(self, launch: Launch, seed: int, tool: str, dependencies: Sequence[object]) -> None:
        self.modules: set[str] = set()
        self._channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            arguments = [theirs.fileno(), tool, [str(folder) for folder in launch.import_path], dependencies]
            entry = ("fork_server", "serve_forks", arguments)
            self._process = launch.start(seed, entry, [theirs.fileno()], subprocess.DEVNULL)

    def await_modules(self) -> set[str]:
        """The top-level modules that it has imported; none when it could not start."""
        if select.select([self._channel], [], [], START_TIMEOUT)[0]:
            self.modules = set(json.loads(self._channel.recv(1 << 17) or "[]"))
        return self.modules

    def fork(self, launch: Launch, *pipes: int) -> "_Fork":
        report, theirs = os.pipe()
        try:
            socket.send_fds(self._channel, [bytes(launch.cwd)], [*pipes, theirs])
        finally:
            os.close(theirs)
        return _Fork(report)

    def close(self) -> None:
        self._channel.close()
        kill_group(self._process.pid)
        self._process.wait()


def _close(servers: list[_ForkServer]) -> None:
    while servers:
        servers.pop().close()


class _Fork:
    """As much of `Popen` as a `MeasuringProcess` needs, for a process that is the fork server's child and not ours."""

    def __init__(self, report: int) -> None:
        self._report = os.fdopen(report, "rb", buffering=0)
        self._status: int | None = None
        if not (line := self._report.readline()):
            self._report.close()
            raise ChildProcessError("the process that starts measuring processes was killed; memory may have run out")
        self.pid = int(line)

    def poll(self) -> int | None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.wait(0)
        return self._status

    def wait(self, timeout: float | None = None) -> int:
        if self._status is None:
            if not select.select([self._report], [], [], timeout)[0]:
                raise subprocess.TimeoutExpired("a measuring process", timeout or 0)
            with self._report:
                self._status = int(self._report.readline() or -signal.SIGKILL)
        return self._status
