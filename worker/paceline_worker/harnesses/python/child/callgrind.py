"""Steers Callgrind from inside a process that runs under it."""

from __future__ import annotations

import os
import subprocess

import torch
from torch.utils.benchmark import Timer

from .cpp import is_cpp
from .target import run_within


def start_instrumenting(vgdb: list[str]) -> None:
    """torch can ask Callgrind to collect, but not to instrument; that takes Valgrind's own client."""
    command = [*vgdb, f"--pid={os.getpid()}", "instrumentation", "on"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as client:
        while client.poll() is None:  # Valgrind hears a command only while it runs our code, so we must not sleep.
            pass
        if client.returncode:
            raise RuntimeError(f"vgdb could not reach Valgrind: {client.communicate()[0].strip()}")


class _Collecting:
    def __enter__(self) -> None:
        torch._C._valgrind_toggle()

    def __exit__(self, *_: object) -> None:
        torch._C._valgrind_toggle_and_dump_stats()


def count_block(timer: Timer, number: int) -> None:
    """Make Callgrind write one dump: `number` runs of the statement, and an overhead that is the same for none."""
    if is_cpp(timer):
        with _Collecting():
            timer._timeit(number)
    else:
        run_within(timer, number, _Collecting())
