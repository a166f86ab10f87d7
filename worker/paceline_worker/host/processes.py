"""Running a project's command to its end, within a time limit, and leaving none of its processes behind."""

import contextlib
import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

KEPT_OUTPUT = 4000  # The bytes, from the end of what a process printed, that explain its failure.


@dataclass(frozen=True)
class Finished:
    stdout: bytes
    stderr: bytes
    failure: str | None  # Such as "exited with status 1". None when it exited with 0.

    @property
    def tail(self) -> str:
        """The end of what it printed."""
        return (self.stdout[-KEPT_OUTPUT:] + self.stderr)[-KEPT_OUTPUT:].decode(errors="replace").strip()


def run_command(command: str | Sequence[str], cwd: Path, environment: Mapping[str, str], timeout: float) -> Finished:
    """Run a line for the shell, or a program with its arguments. Output goes to files, so that we sleep meanwhile."""
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        process = subprocess.Popen(
            command,
            shell=isinstance(command, str),
            cwd=cwd,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
        try:
            status = process.wait(timeout)
            failure = describe_ending(status) if status else None
        except subprocess.TimeoutExpired:
            failure = f"took longer than {timeout:g} s"
        finally:  # What it left running would disturb the measuring.
            kill_group(process.pid)
            process.wait()
        return Finished(_content(stdout), _content(stderr), failure)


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
