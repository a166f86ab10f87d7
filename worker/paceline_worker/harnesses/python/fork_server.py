"""Fresh pairs of processes, at the price of one import of torch for each pair.

A pair is forked from a template that no other pair uses. So pairs differ in hash seed and memory layout as any fresh
processes do, while the two sides of a pair start with the same ones, and that luck cancels. Further forks from one
template are cheap, but they are not fresh, and count as the same pair.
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
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from paceline_worker.harnesses.python.process import (
    CHILD_PACKAGE,
    LOAD_CHILD,
    START_TIMEOUT,
    Launch,
    MeasuringProcess,
    child_environment,
)

Starter = Callable[[], MeasuringProcess]

_BOOTSTRAP = f"""{LOAD_CHILD}
channel, *import_path = arguments
importlib.import_module("_paceline_child.fork_server").serve_forks(int(channel), import_path)
"""
_MOST_AT_ONCE = 4  # Templates wait in memory for their turn.


class Pairs:
    """Templates are started in batches, on all cores, and never while something is being timed."""

    def __init__(self, base: Launch, head: Launch) -> None:
        self._launches = base, head
        common = {name: value for name, value in base.variables.items() if head.variables.get(name) == value}
        neutral = dataclasses.replace(base, import_path=(), variables=common)
        self._templates_for = [neutral] if base.python == head.python else [base, head]
        self._forks = sys.platform == "linux"  # Elsewhere the system's libraries do not survive a fork.
        self._waiting: list[list[_Template]] = []
        self.cost = 0.0  # The seconds that the templates of one pair took to start.
        self._number = random.randrange(2**31)  # So that runs which are pooled share no hash seed.

    def close(self) -> None:
        for templates in self._waiting:
            for template in templates:
                template.close()
        self._waiting = []

    @contextlib.contextmanager
    def fresh(self) -> Iterator[list[Starter]]:
        """How to start the base's process and the head's, and their replacements."""
        while self._forks and not self._waiting:
            self._start_batch()
        if not self._forks:
            self._number += 1
            yield [functools.partial(MeasuringProcess, launch, self._number) for launch in self._launches]
            return
        templates = self._waiting.pop()
        try:
            sides = zip(self._launches, (templates[0], templates[-1]), strict=True)
            yield [functools.partial(_ForkedProcess, launch, template) for launch, template in sides]
        finally:
            for template in templates:
                template.close()

    def _start_batch(self) -> None:
        began = time.monotonic()
        for _ in range(max(1, min(len(os.sched_getaffinity(0)), _MOST_AT_ONCE) // len(self._templates_for))):
            self._number += 1
            self._waiting.append([])
            for launch in self._templates_for:
                self._waiting[-1].append(_Template(launch, self._number))
        imported = [template.await_modules() for templates in self._waiting for template in templates]
        self.cost = (time.monotonic() - began) / len(self._waiting)
        # The project may be torch itself, or something that torch imports. Then each side needs its own template.
        if len(self._templates_for) == 1 and not (all(imported) and imported[0].isdisjoint(self._own_modules())):
            self._templates_for = list(self._launches)
            self.close()
        elif not all(imported):
            self._forks = False  # An ordinary process will say what is wrong.
            self.close()

    def _own_modules(self) -> set[str]:
        folders = [folder for launch in self._launches for folder in launch.import_path if folder.is_dir()]
        return {
            path.name.partition(".")[0]
            for folder in folders
            for path in folder.iterdir()
            if path.suffix in (".py", ".so") or os.path.exists(path / "__init__.py")  # noqa: PTH110  It never raises.
        } - {"__main__"}


class _Template:
    def __init__(self, launch: Launch, number: int) -> None:
        self._channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            arguments = map(str, (CHILD_PACKAGE, theirs.fileno(), *map(Path.resolve, launch.import_path)))
            self._process = subprocess.Popen(
                [launch.python, "-u", "-c", _BOOTSTRAP, *arguments],
                cwd=launch.cwd,
                env=child_environment(launch, number),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    def await_modules(self) -> set[str]:
        """The top-level modules that it has imported; none when it could not start."""
        if not select.select([self._channel], [], [], START_TIMEOUT)[0]:
            return set()
        return set(json.loads(self._channel.recv(1 << 17) or "[]"))

    def fork(self, launch: Launch, pipes: Sequence[int]) -> "_Fork":
        request = {
            "cwd": str((launch.cwd or Path()).resolve()),
            "variables": dict(launch.variables),
            "import_path": [str(folder.resolve()) for folder in launch.import_path],
        }
        report, theirs = os.pipe()
        try:
            socket.send_fds(self._channel, [json.dumps(request).encode()], [*pipes, theirs])
        finally:
            os.close(theirs)
        return _Fork(report)

    def close(self) -> None:
        self._channel.close()
        self._process.kill()
        self._process.wait()


class _Fork:
    """As much of `Popen` as a `MeasuringProcess` needs, for a process that is the template's child and not ours."""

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

    def send_signal(self, number: int, /) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.pid, number)


class _ForkedProcess(MeasuringProcess):
    def __init__(self, launch: Launch, template: _Template) -> None:
        self._template = template
        super().__init__(launch)

    def _start(self, number: int, requests: int, replies: int, prints: int) -> _Fork:
        return self._template.fork(self.launch, (requests, replies, prints))
