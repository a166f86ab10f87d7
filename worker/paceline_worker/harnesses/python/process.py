"""The parent's handle on one measuring process. `child.server` describes the requests."""

import contextlib
import json
import os
import re
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from paceline.errors import PacelineError
from paceline_worker.host.processes import KEPT_OUTPUT, describe_ending, kill_group
from paceline_worker.host.secrets import without_credentials

# Loads the child package by its location, which leaves nothing of ours on the import path or in __main__.
_BOOTSTRAP = """\
def start():
    import sys
    sys.path[:] = filter(None, sys.path)
    import importlib, importlib.util, json
    _, package, module, function, arguments = sys.argv
    del sys.argv[1:], globals()["start"]
    spec = importlib.util.spec_from_file_location("_paceline_child", package)
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    getattr(importlib.import_module(spec.name + "." + module), function)(*json.loads(arguments))
start()
"""
_CHILD_PACKAGE = Path(__file__).with_name("child") / "__init__.py"
# For processes that take turns, unless the user has set these.
_IN_TURN = {
    # An idle side's OpenMP threads would spin for milliseconds, on the cores that the other side needs.
    "GOMP_SPINCOUNT": "2000",
    "KMP_BLOCKTIME": "1",
    # glibc moves both limits by what a process has freed so far, and with them the page faults of every later call.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),  # The most that it would choose itself.
    "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1),
}
START_TIMEOUT = 300.0  # Importing a CUDA build of torch from a cold network disk takes minutes.
_POLL_INTERVAL = 0.25
_READ_OUTPUT = 1 << 17  # Bytes. A stack has its cause first, so it must be whole until its clutter is gone.
# The stack that Python prints on a crash goes on into our own frames, and then lists every extension module.
_CLUTTER = re.compile(
    r'^  File "[^"\n]*/(?:timeit|python/child/\w+|_pytest/python)\.py", line \d+ in .*\n(?:  File .*\n)*'
    r"|^\nExtension modules: .*\n",
    re.MULTILINE,
)
_GPU_TAKEN = re.compile(
    r"is/are busy or unavailable|all CUDA-capable devices are busy|(?i:error_?devices?_?unavailable)"
)
_CANNOT_SHARE_GPU = (
    "the two sides cannot be measured in turn: CUDA says that the GPU is busy or unavailable, as it does to a second "
    "process in exclusive-process mode. Allow sharing with `nvidia-smi -c DEFAULT` or MPS, or measure each side with "
    "`paceline run`"
)


class BenchmarkError(Exception):
    """The suite's code raised, crashed or hung. The process can be used further only if it is still `alive`."""


class SkippedError(BenchmarkError):
    """This host cannot do what was asked, as when it has no GPU. Says why."""


class CannotMeasureError(PacelineError):
    """The interpreter lacks the harness's tool, or the tool refuses its arguments."""


@dataclass(frozen=True)
class Launch:
    """How to start one side's measuring processes."""

    python: str  # Needs the harness's tool, and nothing of Paceline.
    cwd: Path
    import_path: Sequence[Path]
    timeout: float  # Seconds for any one request.
    on_output: Callable[[bytes], object] | None = None  # Is given whatever the suite prints.
    wrapper: Sequence[str] = ()  # A program to run the interpreter under.
    in_turn: bool = False

    def start(self, seed: int, entry: tuple[str, str, list[object]], fds: Sequence[int], prints: int) -> "Child":
        """Start an interpreter that calls the `entry` (module, function, arguments) of the child package.

        Processes with different `seed`s differ as fresh ones do. With equal ones they loop over a set in one order.
        """
        module, function, arguments = entry
        command = [self.python, "-u", "-c", _BOOTSTRAP, str(_CHILD_PACKAGE), module, function, json.dumps(arguments)]
        return subprocess.Popen(
            [*self.wrapper, *command],
            cwd=self.cwd,
            env={"PYTHONHASHSEED": str(seed + 1), **(_IN_TURN if self.in_turn else {}), **without_credentials()},
            stdin=subprocess.DEVNULL,
            stdout=prints,
            stderr=prints,
            pass_fds=fds,
            start_new_session=True,
        )

    def spawner(self, seed: int) -> "Spawn":
        """What starts measuring processes as new interpreters."""

        def spawn(requests: int, replies: int, prints: int) -> Child:
            return self.start(seed, ("server", "serve", [requests, replies]), (requests, replies), prints)

        return spawn


class Child(Protocol):
    """A `Popen`, or a process that was forked by another."""

    pid: int

    def poll(self) -> int | None: ...
    def wait(self, timeout: float | None = None) -> int: ...


Spawn = Callable[[int, int, int], Child]  # Is given the child's ends of the pipes for requests, replies and prints.


class MeasuringProcess:
    """Killing it ends all that the process started, too."""

    def __init__(self, launch: Launch, spawn: Spawn) -> None:
        self._launch = launch
        self._output = b""
        self._resources = contextlib.ExitStack()
        self.alive = True
        try:
            self._spawn(spawn)
        except BaseException:
            self.kill()
            raise
        self.pid = self._child.pid  # Of the process that runs the current benchmark, which may be a fork of this one.

    def request(self, method: str, *, timeout: float = 0, **arguments: object) -> Any:
        """Send a request and wait for its answer. Raises `BenchmarkError` when the child raises, crashes or hangs."""
        self.send(method, **arguments)
        return self.receive(timeout)

    def send(self, method: str, **arguments: object) -> None:
        if not self.alive:
            raise BenchmarkError("the measuring process has ended")
        self._output = b""
        with contextlib.suppress(BrokenPipeError):  # Awaiting the reply will tell how it died.
            os.write(self._requests, json.dumps({"method": method, "arguments": arguments}).encode() + b"\n")

    def receive(self, timeout: float = 0) -> Any:
        """The answer to the last request. It may take `timeout` seconds, if that is longer than the launch allows."""
        timeout = max(timeout, self._launch.timeout)
        line = self._read_reply(timeout)
        if line is None:
            raise BenchmarkError(self._post_mortem(timeout))
        reply = json.loads(line)
        if reply.get("spoiled"):
            self.kill()
        if "fatal" in reply:
            raise CannotMeasureError(reply["fatal"])
        if "skipped" in reply:
            raise SkippedError(reply["skipped"])
        if "error" in reply:
            if self._launch.in_turn and _GPU_TAKEN.search(reply["error"]):  # Either side may have come second.
                raise PacelineError(_CANNOT_SHARE_GPU)
            raise BenchmarkError(reply["error"])
        return reply["value"]

    def close(self) -> None:
        """Let a process that is between groups clean up, then kill whatever is left."""
        if self.alive:
            self.send("exit")
            self._read_reply(self._launch.timeout)
        self.kill()

    def kill(self) -> None:
        self.alive = False
        self._resources.close()

    def _spawn(self, spawn: Spawn) -> None:
        keep = self._resources
        with contextlib.ExitStack() as childs_ends:
            (child_requests, self._requests), (self._replies, child_replies) = os.pipe(), os.pipe()
            self._prints, child_prints = os.pipe()
            for fd in (self._requests, self._replies, self._prints):
                keep.callback(os.close, fd)
            for fd in (child_requests, child_replies, child_prints):
                childs_ends.callback(os.close, fd)
            self._child = spawn(child_requests, child_replies, child_prints)
        keep.callback(self._kill_group)
        self._selector = keep.enter_context(selectors.DefaultSelector())
        for fd in (self._replies, self._prints):
            self._selector.register(fd, selectors.EVENT_READ)

    def _kill_group(self) -> None:
        kill_group(self._child.pid)
        self._child.wait()

    def _read_reply(self, timeout: float) -> bytes | None:
        """The next reply; None when the process ended or the time ran out first."""
        deadline = time.monotonic() + timeout
        line = b""
        while not line.endswith(b"\n"):
            # A closed pipe does not tell of every death: the child's own children may hold it open.
            ended = self._child.poll() is not None
            remaining = deadline - time.monotonic()
            received = self._read(0 if ended else min(remaining, _POLL_INTERVAL))
            line += received
            if not received and (ended or remaining <= 0):
                return None
        return line

    def _read(self, timeout: float) -> bytes:
        """Take in what the child has printed, and return what it has written of a reply."""
        if not self._selector.get_map():
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._child.wait(timeout)
            return b""
        reply = b""
        for key, _ in self._selector.select(timeout):
            if not (data := os.read(key.fd, 1 << 16)):
                self._selector.unregister(key.fd)
            elif key.fd == self._replies:
                reply = data
            else:
                self._output = (self._output + data)[-_READ_OUTPUT:]
                if self._launch.on_output:
                    self._launch.on_output(data)
        return reply

    def _post_mortem(self, timeout: float) -> str:
        """What the process last printed, and then the cause, as in a traceback."""
        status = self._child.poll()
        if status is None:
            cause = f"timed out: no answer within {timeout:g} s"
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGUSR1)  # Makes it print its stack.
            self._read_reply(_POLL_INTERVAL)
        else:
            cause = f"crashed: the process {describe_ending(status)}"
        self.kill()
        printed = _CLUTTER.sub("", self._output.decode(errors="replace"))[-KEPT_OUTPUT:]
        return f"{printed.strip()}\n{cause}".lstrip()
