"""Peak memory and the table of operators."""

from __future__ import annotations

import contextlib
import itertools
import tracemalloc
from collections.abc import Iterator
from typing import Any

import torch
from torch.autograd import profiler
from torch.utils.benchmark import Timer

from .target import run_within

_CPU = torch._C._autograd.DeviceType.CPU
_profile: Any = profiler.profile  # What torch.profiler wraps, without its seconds of imports.


def peak_tensor_bytes(timer: Timer) -> int:
    """The most that torch's CPU allocator held during one run of the statement, above what it held before."""
    recording = _profile(profile_memory=True, use_kineto=True)
    run_within(timer, 1, recording)
    events = [e for e in recording.kineto_results.events() if e.name() == "[memory]" and e.device_type() == _CPU]
    events.sort(key=lambda event: event.start_ns())
    return int(max(itertools.accumulate((event.nbytes() for event in events), initial=0)))


def peak_python_bytes(timer: Timer) -> int:
    """The same for Python's objects and NumPy's arrays."""
    peaks = []

    @contextlib.contextmanager
    def tracing() -> Iterator[None]:
        tracemalloc.start()
        tracemalloc.clear_traces()  # It may have been on already.
        try:
            yield
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()

    run_within(timer, 1, tracing())
    return peaks[0]


def operator_table(timer: Timer, number: int, on_gpu: bool) -> dict[str, dict[str, float]]:
    """Each operator's calls in a run of the statement, and its seconds less those of the operators that it called."""
    recording = _profile(use_kineto=True, use_device="cuda" if on_gpu else None)
    run_within(timer, number, recording)
    return {
        row.key: {
            "calls": row.count / number,
            "seconds": max(0, row.self_device_time_total if on_gpu else row.self_cpu_time_total) / 1e6 / number,
        }
        for row in recording.key_averages()
        # Kernels and calls of the CUDA runtime have rows too, and their time is already their operators'.
        if row.device_type == _CPU and (not on_gpu or "::" in row.key)
    }
