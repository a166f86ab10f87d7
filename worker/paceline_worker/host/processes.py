"""Running a project's command to its end, within a time limit, and leaving none of its processes behind."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

KEPT_OUTPUT = 4000  # The bytes, from the end of what a process printed, that explain its failure.

# Linux carries a process's peak memory over fork and exec, so any child of ours has at least our size. The children of
# a small shell do not. This one runs the line, says at once that it is done, and then becomes a program that reports
# what its children used. Its pipe to us is its descriptor 0, since a shell may know only single digits.
_TIMING_SHELL = '(eval "set --; $1") </dev/null || exit; echo >&0; exec "$2" -I -S -c "$3" >&0'
_REPORT_USAGE = (
    "import resource; used = resource.getrusage(resource.RUSAGE_CHILDREN); "
    "print(used.ru_utime + used.ru_stime, used.ru_maxrss)"
)
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Finished:
    stdout: bytes
    stderr: bytes
    failure: str | None  # Such as "exited with status 1". None when it exited with 0.

    @property
    def tail(self) -> str:
        """The end of what it printed."""
        return (self.stdout[-KEPT_OUTPUT:] + self.stderr)[-KEPT_OUTPUT:].decode(errors="replace").strip()


@dataclass(frozen=True)
class Usage:
    """What a command cost, with the processes that it waited for."""

    seconds: float
    cpu_seconds: float
    peak_rss: int  # Bytes, of the largest one process.


def run_command(command: str | Sequence[str], cwd: Path, environment: Mapping[str, str], timeout: float) -> Finished:
    """Run a line for the shell, or a program with its arguments. Output goes to files, so that we sleep meanwhile."""
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        process = _start(command, cwd, environment, subprocess.DEVNULL, stdout, stderr)
        failure = _wait(process, timeout, process.wait)
        return Finished(_content(stdout), _content(stderr), failure)


def time_command(line: str, cwd: Path, environment: Mapping[str, str], timeout: float) -> tuple[Finished, Usage | None]:
    """Run a line for the shell, and tell what it cost. There is no usage when it failed."""
    reading, writing = os.pipe()
    with (
        os.fdopen(reading, "rb") as report,
        os.fdopen(writing, "wb") as to_us,
        tempfile.TemporaryFile() as stdout,
        tempfile.TemporaryFile() as stderr,
    ):
        command = ["/bin/sh", "-c", _TIMING_SHELL, "sh", line, sys.executable, _REPORT_USAGE]
        began = ended = time.perf_counter()
        process = _start(command, cwd, environment, to_us, stdout, stderr)
        to_us.close()

        def until_done() -> None:
            nonlocal ended
            report.readline()
            ended = time.perf_counter()
            process.wait()

        failure = _wait(process, timeout, until_done)
        finished = Finished(_content(stdout), _content(stderr), failure)
        if failure:
            return finished, None
        cpu_seconds, peak = report.readline().split()
        return finished, Usage(ended - began, float(cpu_seconds), int(peak) * _RSS_UNIT)


def _start(
    command: str | Sequence[str],
    cwd: Path,
    environment: Mapping[str, str],
    stdin: IO[bytes] | int,
    stdout: IO[bytes],
    stderr: IO[bytes],
) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        command,
        shell=isinstance(command, str),
        cwd=cwd,
        env=environment,
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        start_new_session=True,
    )


def _wait(process: subprocess.Popen[bytes], timeout: float, until_done: Callable[[], object]) -> str | None:
    """Block in `until_done`, and return how the process failed, if it did. `Popen.wait(timeout)` would poll."""
    overdue = threading.Event()

    def end() -> None:
        overdue.set()
        kill_group(process.pid)

    alarm = threading.Timer(min(timeout, threading.TIMEOUT_MAX), end)
    try:
        alarm.start()
        until_done()
    finally:  # What it left running would disturb the measuring.
        alarm.cancel()
        kill_group(process.pid)
        status = process.wait()
    if not status:
        return None
    return f"took longer than {timeout:g} s" if overdue.is_set() else describe_ending(status)


def kill_group(leader: int) -> None:
    """Kill a process that was started in a session of its own, with all that it started."""
    with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS refuses a group of only zombies.
        os.killpg(leader, signal.SIGKILL)


def describe_ending(status: int) -> str:
    """A process's exit status in words. Python gives the signal that killed one as a negative status."""
    if status >= 0:
        return f"exited with status {status}"
    if -status == signal.SIGKILL:
        return "was killed by SIGKILL, as happens when memory runs out"
    name = next((known.name for known in signal.Signals if known == -status), f"signal {-status}")
    return f"was killed by {name}"


def interrupt_on_termination() -> None:
    """Make SIGTERM and a closed terminal unwind as Ctrl-C does, so that no process or scratch file is left behind."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:  # Under nohup it is ignored, and must stay so.
            signal.signal(number, signal.default_int_handler)


def _content(file: IO[bytes]) -> bytes:
    file.seek(0)
    return file.read()
