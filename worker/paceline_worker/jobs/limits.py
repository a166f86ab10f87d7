"""Keeps the code that a job runs out of the worker's memory, and within its own time and memory. It is no sandbox."""

import contextlib
import ctypes
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import psutil

_PR_SET_DUMPABLE, _PR_SET_CHILD_SUBREAPER = 4, 36
_WATCH_SECONDS = 0.5
_EXIT_SECONDS = 5


def hide_own_memory() -> None:
    """On Linux, other processes of this user can then neither read our environment in /proc nor attach to us."""
    _prctl(_PR_SET_DUMPABLE, 0)


def adopt_orphans() -> None:
    """On Linux, a process that tries to leave by a double fork then remains our descendant, and can be ended."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


def usable_memory(root: Path = Path("/")) -> int:
    """The host's memory in bytes, or less where a control group limits us, as Slurm's and containers' do."""
    limits, groups, mount = [psutil.virtual_memory().total], root / "proc/self/cgroup", root / "sys/fs/cgroup"
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controllers, group = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):  # Version 2, or version 1.
            name, own = "memory.limit_in_bytes" if controllers else "memory.max", Path(group.lstrip("/"))
            for folder in (own, *own.parents):
                with contextlib.suppress(OSError, ValueError):  # `max` stands for no limit.
                    limits.append(int((mount / controllers / folder / name).read_text()))
    return min(limits)


def descendants(pid: int) -> list[psutil.Process]:
    try:
        return psutil.Process(pid).children(recursive=True)
    except psutil.Error:
        return []


def kill_all(processes: Sequence[psutil.Process]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.kill()


def run_limited(
    command: Sequence[str],
    environment: Mapping[str, str],
    on_output: Callable[[str], None],
    check: Callable[[], None],
    memory_bytes: float,
    inherited: Sequence[int] = (),
) -> int:
    """The command's exit status. `check` ends it by raising. Its input stays open, and silent, as long as we live."""
    with subprocess.Popen(
        command,
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        pass_fds=inherited,
        start_new_session=True,
    ) as process:
        assert process.stdout
        reader = threading.Thread(target=_relay, args=(os.dup(process.stdout.fileno()), on_output), daemon=True)
        reader.start()
        try:
            while True:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    return process.wait(_WATCH_SECONDS)
                check()
                _hold_to(memory_bytes, descendants(process.pid), on_output)
        finally:
            _end(process)
            reader.join(_EXIT_SECONDS)


def _relay(descriptor: int, on_output: Callable[[str], None]) -> None:
    with open(descriptor, encoding="utf-8", errors="replace") as output:
        while line := output.readline(10_000):
            on_output(line)


def _hold_to(memory_bytes: float, processes: Sequence[psutil.Process], on_output: Callable[[str], None]) -> None:
    """Kills the largest, so that one benchmark fails and the rest go on."""
    sizes = {}
    for process in processes:
        with contextlib.suppress(psutil.Error):
            memory = process.memory_info()
            sizes[process] = memory.rss - getattr(memory, "shared", 0)  # Libraries count for nobody.
    if (total := sum(sizes.values())) > memory_bytes:
        kill_all([max(sizes, key=sizes.__getitem__)])
        on_output(f"The job took {total / 2**30:.1f} GiB, over --memory-limit, so its largest process was killed.\n")


def _end(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        others = descendants(process.pid)
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_EXIT_SECONDS)
        kill_all([*others, *descendants(process.pid)] if process.poll() is None else others)
        process.kill()
