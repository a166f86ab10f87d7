"""Steers Callgrind from inside a process that runs under it."""

from __future__ import annotations

import os
import subprocess

from .errors import NotApplicableError
from .target import loaded_torch


def start_instrumenting(vgdb: list[str]) -> None:
    """torch can ask Callgrind to collect, but not to instrument; that takes Valgrind's own client."""
    if not loaded_torch():
        raise NotApplicableError("Callgrind is steered through torch, and the suite does not import torch")
    command = [*vgdb, f"--pid={os.getpid()}", "instrumentation", "on"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as client:
        while client.poll() is None:  # Valgrind hears a command only while it runs our code, so we must not sleep.
            pass
        if client.returncode:
            raise RuntimeError(f"vgdb could not reach Valgrind: {client.communicate()[0].strip()}")


class Collecting:
    """Counts the instructions within, and dumps them."""

    def __init__(self) -> None:
        self._torch = loaded_torch()._C

    def __enter__(self) -> None:
        self._torch._valgrind_toggle()

    def __exit__(self, *_: object) -> None:
        self._torch._valgrind_toggle_and_dump_stats()
