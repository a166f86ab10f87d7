"""The parent's handle on one measuring process. `child.server` describes the protocol, `child.stage` the requests."""

import contextlib
import functools
import json
import os
import selectors
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, Self

import paceline
from paceline.errors import PacelineError
from paceline_worker.host.secrets import without_credentials

# Loads the child package by its location, which puts nothing of ours on the interpreter's import path.
LOAD_CHILD = """\
import sys
sys.path[:] = filter(None, sys.path)
import importlib, importlib.util
_, package, *arguments = sys.argv
del sys.argv[1:]
spec = importlib.util.spec_from_file_location("_paceline_child", package)
sys.modules[spec.name] = importlib.util.module_from_spec(spec)
"""
_BOOTSTRAP = f"""{LOAD_CHILD}
requests, replies, *import_path = arguments
importlib.import_module("_paceline_child.server").serve(int(requests), int(replies), import_path)
"""
CHILD_PACKAGE = Path(__file__).with_name("child") / "__init__.py"
_LIBRARY = Path(paceline.__file__).parents[1]
START_TIMEOUT = 300.0  # Importing a CUDA build of torch from a cold network disk takes minutes.
_EXIT_TIMEOUT = 5.0
_POLL_INTERVAL = 0.25
_KEPT_OUTPUT = 4000  # Bytes.


class BenchmarkError(Exception):
    """The suite's code raised, crashed or hung. The process can be used further only if it is still `alive`."""


class SkippedError(BenchmarkError):
    """This host cannot do what was asked, as when it has no GPU. Says why."""


@dataclass(frozen=True)
class Wrapper:
    """A program to run the interpreter under."""

    command: Sequence[str] = ()
    slowdown: float = 1  # Stretches the timeouts.


@dataclass(frozen=True)
class Launch:
    """How to start measuring processes."""

    python: str = sys.executable  # Needs torch, and nothing of Paceline.
    import_path: Sequence[Path] = ()  # Comes before everything else, the suite's own folder included.
    cwd: Path | None = None
    variables: Mapping[str, str] = field(default_factory=dict)  # Added to the environment.
    timeout: float = 120.0  # Seconds for any one request: importing a file, building a Timer, timing a block.
    on_output: Callable[[bytes], object] | None = None  # Is given whatever the suite prints.

    @functools.cached_property
    def scratch(self) -> Path:
        """A folder that this launch's processes share, and that goes when the launch does."""
        folder = tempfile.mkdtemp(prefix="paceline-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)


class Child(Protocol):
    """A `Popen`, or a process that was forked by another."""

    pid: int

    def poll(self) -> int | None: ...
    def wait(self, timeout: float | None = None) -> int: ...
    def send_signal(self, number: int, /) -> None: ...


def child_environment(launch: Launch, number: int) -> dict[str, str]:
    return {"PYTHONHASHSEED": str(number + 1), **without_credentials(), **launch.variables}


class MeasuringProcess:
    """Starts a process and waits until it has imported torch. Closing it ends all that the process started, too.

    `number` picks the hash seed. Processes thus differ as fresh ones do, yet every shard and every run sees a suite
    that loops over a set in the same order.
    """

    def __init__(self, launch: Launch, number: int = 0, wrapper: Wrapper | None = None) -> None:
        self.launch, self._wrapper = launch, wrapper or Wrapper()
        self._output = b""
        self._resources = contextlib.ExitStack()
        self.alive = True
        try:
            self._spawn(number)
            # The versions of python, torch and cuda.
            self.facts: dict[str, str | None] = self._receive(START_TIMEOUT * self._wrapper.slowdown)
            self.request_within(START_TIMEOUT, "lend_library", folder=str(_LIBRARY))
        except BenchmarkError as error:
            self.kill()
            if "No module named 'torch'" in str(error):
                advice = "install your own build of it there, or Paceline's `torch` extra"
                raise PacelineError(f"measuring needs torch, which {launch.python} lacks: {advice}") from None
            raise PacelineError(f"{launch.python} could not import torch: {error}") from None
        except BaseException:
            self.kill()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            if error_type is None:
                self.close()
        finally:
            self.kill()

    @property
    def pid(self) -> int:
        return self._child.pid

    def request(self, method: str, **arguments: object) -> Any:
        """Call a method of the child's `Stage`. Raises `BenchmarkError` when that raises, crashes or hangs."""
        return self.request_within(self.launch.timeout * self._wrapper.slowdown, method, **arguments)

    def request_within(self, timeout: float, method: str, **arguments: object) -> Any:
        self._output = b""
        self._send(method, arguments)
        return self._receive(timeout)

    def close(self) -> None:
        """Give the suite a moment to clean up, then kill whatever is left."""
        if self.alive:
            with contextlib.suppress(BenchmarkError):
                self._send("end", {})
                self._receive(_EXIT_TIMEOUT)
        if self.alive:
            self._send("exit", {})
            self._read_reply(_EXIT_TIMEOUT)
        self.kill()

    def kill(self) -> None:
        self.alive = False
        self._resources.close()

    def _spawn(self, number: int) -> None:
        keep = self._resources
        with contextlib.ExitStack() as childs_ends:
            (child_requests, self._requests), (self._replies, child_replies) = os.pipe(), os.pipe()
            self._prints, child_prints = os.pipe()
            for fd in (self._requests, self._replies, self._prints):
                keep.callback(os.close, fd)
            for fd in (child_requests, child_replies, child_prints):
                childs_ends.callback(os.close, fd)
            self._child = self._start(number, child_requests, child_replies, child_prints)
        keep.callback(self._kill_group)
        self._selector = keep.enter_context(selectors.DefaultSelector())
        for fd in (self._replies, self._prints):
            self._selector.register(fd, selectors.EVENT_READ)

    def _start(self, number: int, requests: int, replies: int, prints: int) -> Child:
        launch = self.launch
        arguments = map(str, (CHILD_PACKAGE, requests, replies, *map(Path.resolve, launch.import_path)))
        return subprocess.Popen(
            [*self._wrapper.command, launch.python, "-u", "-c", _BOOTSTRAP, *arguments],
            cwd=launch.cwd,
            env=child_environment(launch, number),
            stdin=subprocess.DEVNULL,
            stdout=prints,
            stderr=prints,
            pass_fds=(requests, replies),
            start_new_session=True,
        )

    def _kill_group(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS refuses a group of only zombies.
            os.killpg(self._child.pid, signal.SIGKILL)
        self._child.wait()

    def _send(self, method: str, arguments: Mapping[str, object]) -> None:
        if not self.alive:
            raise BenchmarkError("the measuring process has ended")
        with contextlib.suppress(BrokenPipeError):  # Awaiting the reply will tell how it died.
            os.write(self._requests, json.dumps({"method": method, "arguments": arguments}).encode() + b"\n")

    def _receive(self, timeout: float) -> Any:
        line = self._read_reply(timeout)
        if line is None:
            raise BenchmarkError(self._post_mortem(timeout))
        reply = json.loads(line)
        if reply.get("spoiled"):
            self.kill()
        if "skipped" in reply:
            raise SkippedError(reply["skipped"])
        if "error" in reply:
            raise BenchmarkError(reply["error"])
        return reply["value"]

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
                self._output = (self._output + data)[-_KEPT_OUTPUT:]
                if self.launch.on_output:
                    self.launch.on_output(data)
        return reply

    def _post_mortem(self, timeout: float) -> str:
        status = self._child.poll()
        if status is None:
            cause = f"timed out: no answer within {timeout:g} s"
            self._child.send_signal(signal.SIGUSR1)  # Makes it print its stack.
            self._read_reply(_POLL_INTERVAL)
        elif status >= 0:
            cause = f"crashed: the process exited with status {status}"
        else:
            cause = f"crashed: the process was killed by {_signal_name(-status)}"
        self.kill()
        return (
            f"{self._output.decode(errors='replace').strip()}\n{cause}".lstrip()
        )  # The cause last, as in a traceback.


def _signal_name(number: int) -> str:
    if number == signal.SIGKILL:
        return "SIGKILL, as happens when memory runs out"
    return next((known.name for known in signal.Signals if known == number), f"signal {number}")
