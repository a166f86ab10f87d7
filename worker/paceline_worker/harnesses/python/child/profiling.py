"""What torch's profiler tells: the peak of tensors' memory, and the table of operators."""

from __future__ import annotations

import itertools
from typing import Any

import torch
from torch.autograd import profiler

from .cuda import is_runtime_call
from .target import Target

_CPU = torch._C._autograd.DeviceType.CPU
_profile: Any = profiler.profile  # What torch.profiler wraps, without its seconds of imports.


def peak_tensor_bytes(target: Target) -> int:
    """The most that torch's CPU allocator held during one call, above what it held before."""
    recording = _profile(profile_memory=True, use_kineto=True)
    target.run_within(1, recording)
    events = [e for e in recording.kineto_results.events() if e.name() == "[memory]" and e.device_type() == _CPU]
    events.sort(key=lambda event: event.start_ns())
    return int(max(itertools.accumulate((event.nbytes() for event in events), initial=0)))


def operator_table(target: Target, number: int, on_gpu: bool) -> dict[str, dict[str, float]]:
    """For one call of the benchmark: each operator's calls, and its seconds less those of the operators it called."""
    recording = _profile(use_kineto=True, use_device="cuda" if on_gpu else None)
    target.run_within(number, recording)
    return {
        row.key: {
            "calls": row.count / number,
            "seconds": max(0, row.self_device_time_total if on_gpu else row.self_cpu_time_total) / 1e6 / number,
        }
        for row in recording.key_averages()
        if row.device_type == _CPU and (not on_gpu or "::" in row.key or _launches_kernels(row))
    }


def _launches_kernels(row: Any) -> bool:
    """As a compiled kernel's row does, under its bare name. The time of the runtime's rows is already another's."""
    return row.self_device_time_total > 0 and not is_runtime_call(row.key)
