"""Samples Python stacks with py-spy, which reads them from outside, and so adds no cost to any call."""

import contextlib
import json
import shutil
import signal
import subprocess
import sysconfig
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from paceline.errors import PacelineError
from paceline_worker.host.processes import kill_group
from paceline_worker.profiling.python_frames import RawFrame

NAME = "py-spy"
RATE = 400  # Samples a second. Reading the fifty frames under a test takes it more than a millisecond.
_EXIT_TIMEOUT = 20
_IMPOSSIBLE_LINE = 10**7  # A process that is not stopped may free a frame while that is being read.

RawStacks = Counter[tuple[RawFrame, ...]]  # How often each was seen, in any thread. The outermost frame comes first.


class CannotSampleError(PacelineError):
    pass


def record_command(out: Path, stops: bool = True, idle: bool = True) -> list[str]:
    """To be followed by `--pid PID`, or by `--` and a command. A wait is time too, so `idle` threads are sampled.

    Unless it `stops` the process for each sample, it may join one moment's callers to another's callee. But a wait goes
    on meanwhile, so stopping makes waits look shorter than they are beside work.
    """
    program = shutil.which(NAME, path=sysconfig.get_path("scripts")) or shutil.which(NAME)
    if not program:
        raise CannotSampleError("py-spy is not installed: pip install py-spy")
    options = [f"--rate={RATE}", "--full-filenames", "--format=speedscope", f"--output={out}"]
    return [program, "record", *options, *["--idle"] * idle, *["--nonblocking"] * (not stops)]


def read_stacks(out: Path) -> RawStacks:
    recorded = json.loads(out.read_bytes())
    frames = [(frame["file"] or "", frame["line"] or 0, frame["name"]) for frame in recorded["shared"]["frames"]]
    stacks = (tuple(frames[index] for index in one) for thread in recorded["profiles"] for one in thread["samples"])
    return Counter(stack for stack in stacks if all(0 <= line < _IMPOSSIBLE_LINE for _, line, _ in stack))


@contextlib.contextmanager
def sampling(pid: int, stops: bool) -> Iterator[RawStacks]:
    """Sample a running process. The stacks are filled in when the block ends."""
    stacks: RawStacks = Counter()
    with tempfile.TemporaryDirectory(prefix="paceline-") as folder:
        out = Path(folder, "profile.json")
        with _start([*record_command(out, stops), f"--pid={pid}"]) as spy:
            try:
                _await_start(spy)
                yield stacks
                spy.send_signal(signal.SIGINT)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    spy.communicate(timeout=_EXIT_TIMEOUT)
            finally:
                kill_group(spy.pid)
        if not (out.is_file() and out.stat().st_size):
            raise CannotSampleError("py-spy wrote no profile")
        stacks += read_stacks(out)


def _start(command: list[str]) -> subprocess.Popen[str]:
    """It writes only when it is interrupted, and would inherit a mask that blocks that, as Ray's workers have."""
    mask = signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
    try:
        return subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            start_new_session=True,
        )
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _await_start(spy: subprocess.Popen[str]) -> None:
    printed = []
    for line in spy.stdout or ():
        if "Sampling process" in line:
            return
        printed.append(line.strip())
    said = next(filter(None, printed), "it ended")
    raise CannotSampleError(
        f"py-spy cannot read the measuring process ({said}). It needs root on macOS, and ptrace to be allowed on Linux"
    )
