"""Finding the GPUs that a benchmark uses, and measuring on them. A GPU is named by torch's index for it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch.utils.benchmark import Timer

from .cpp import is_cpp
from .target import run_driven, run_within

_cuda: Any = torch.cuda  # Much of it is untyped.
_LEAST_FLUSH = 256 * 2**20  # Bytes. Writing this much also keeps the GPU busy while the statement is being queued.


def allocation_counts() -> dict[int, int]:
    """How many allocations each GPU has served so far. Asking creates no CUDA context."""
    if not _cuda.is_initialized():
        return {}
    return {gpu: _cuda.memory_stats(gpu).get("allocation.all.allocated", 0) for gpu in range(_cuda.device_count())}


def give_back_memory() -> None:
    """The other side of a pair shares the GPU, and cannot use what this process has cached."""
    if _cuda.is_initialized():
        _cuda.empty_cache()


def gpus_used(timer: Timer, counts_before_building: dict[int, int]) -> list[int]:
    """Those that hold a global of the Timer, or on which building it or running it once allocates."""
    timer._timeit(1)  # Even with no GPU here, so that a statement which needs one is found out now.
    if not _cuda.is_available():
        return []
    used = {gpu for gpu, count in allocation_counts().items() if count > counts_before_building.get(gpu, 0)}
    for value in timer._globals.values():
        members = value.parameters() if isinstance(value, torch.nn.Module) else value
        for member in members if isinstance(value, (torch.nn.Module, list, tuple)) else [value]:
            if isinstance(member, torch.Tensor) and member.is_cuda:
                used.add(member.device.index)
    return sorted(used)


def uuid_of(gpu: int) -> str:
    """As NVML spells it. Indices would not do: CUDA_VISIBLE_DEVICES renumbers them."""
    return f"GPU-{getattr(_cuda.get_device_properties(gpu), 'uuid', gpu)}"


def synchronise(gpus: Sequence[int]) -> None:
    for gpu in gpus:
        _cuda.synchronize(gpu)


def synchronise_clock(timer: Timer, gpus: Sequence[int]) -> None:
    """torch's default clock waits for the current device only, and a custom `timer` for none."""
    compiled: Any = timer._timer
    if not gpus or is_cpp(timer):
        return
    clock = compiled.timer

    def synchronised() -> Any:
        synchronise(gpus)
        return clock()

    compiled.timer = synchronised


def event_seconds(timer: Timer, gpu: int, number: int, flush: bool) -> list[float]:
    """For each run of the statement, the time between two events on the GPU's current stream."""
    pairs = [(_cuda.Event(enable_timing=True), _cuda.Event(enable_timing=True)) for _ in range(number)]
    cache = getattr(_cuda.get_device_properties(gpu), "L2_cache_size", 0)
    filler = torch.empty(max(_LEAST_FLUSH, 2 * cache), dtype=torch.int8, device=f"cuda:{gpu}") if flush else None

    def iterations() -> Iterator[None]:
        stream = _cuda.current_stream(gpu)
        for start, end in pairs:
            if filler is not None:
                filler.zero_()
            start.record(stream)
            yield
            end.record(stream)

    run_driven(timer, iterations())
    synchronise([gpu])
    return [start.elapsed_time(end) / 1e3 for start, end in pairs]


def counts_memory() -> bool:
    """Other allocators than torch's own report zeros."""
    return bool(_cuda.get_allocator_backend() == "native")


def peak_bytes(timer: Timer, gpus: Sequence[int]) -> int:
    """The most that tensors asked for during one run, above what they held before, summed over the GPUs."""
    peaks: list[int] = []

    @contextlib.contextmanager
    def watching() -> Iterator[None]:
        for gpu in gpus:
            _cuda.reset_peak_memory_stats(gpu)
        # Unlike allocated bytes, requested bytes do not depend on which cached blocks happen to be free.
        before = sum(_cuda.memory_stats(gpu)["requested_bytes.all.current"] for gpu in gpus)
        yield
        peaks.append(sum(_cuda.memory_stats(gpu)["requested_bytes.all.peak"] for gpu in gpus) - before)

    run_within(timer, 1, watching())
    return peaks[0]
