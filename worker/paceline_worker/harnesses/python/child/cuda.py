"""Finding the GPUs that a benchmark uses, and measuring on them. A GPU is named by torch's index for it.

Nothing here imports torch: a suite that does not has no GPUs that we know of.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from .target import Target, loaded_torch

_LEAST_FLUSH = 256 * 2**20  # Bytes. Writing this much also keeps the GPU busy while the call is being queued.


def _cuda() -> Any:
    """`torch.cuda` once it has a context, else None. Asking creates none."""
    torch = loaded_torch()
    return torch.cuda if torch and torch.cuda.is_initialized() else None


def is_in_use() -> bool:
    return bool(_cuda())


def allocation_counts() -> dict[int, int]:
    """How many allocations each GPU has served so far."""
    if not (cuda := _cuda()):
        return {}
    return {gpu: cuda.memory_stats(gpu).get("allocation.all.allocated", 0) for gpu in range(cuda.device_count())}


def allocated_on_since(counts: dict[int, int]) -> set[int]:
    """The GPUs that have served an allocation since `allocation_counts` gave these."""
    return {gpu for gpu, count in allocation_counts().items() if count > counts.get(gpu, 0)}


def holding(values: Iterable[object]) -> set[int]:
    """The GPUs that hold any of these tensors, modules, or lists of tensors."""
    if not _cuda():
        return set()
    torch, gpus = loaded_torch(), set()
    for value in values:
        members: Any = value if isinstance(value, (list, tuple)) else [value]
        if isinstance(value, torch.nn.Module):
            members = value.parameters()
        gpus |= {member.device.index for member in members if isinstance(member, torch.Tensor) and member.is_cuda}
    return gpus


def holding_memory() -> set[int]:
    """The GPUs on which any tensor lives."""
    return {gpu for gpu in allocation_counts() if _cuda().memory_allocated(gpu)}


def give_back_memory() -> None:
    """Empty torch's cache. The other side of a pair shares the GPU, and cannot use what this process has cached."""
    if cuda := _cuda():
        cuda.empty_cache()


def uuid_of(gpu: int) -> str:
    """As NVML spells it. Indices would not do: CUDA_VISIBLE_DEVICES renumbers them."""
    cuda = _cuda()
    if uuid := getattr(cuda.get_device_properties(gpu), "uuid", None):
        return f"GPU-{uuid}"
    uuids = cuda._raw_device_uuid_nvml()  # torch 2.4 knows them only through NVML.
    return str(uuids[cuda._get_nvml_device_index(gpu)]) if uuids else f"GPU-{gpu}"


def is_runtime_call(name: str) -> bool:
    """Whether a profiler's event is a call of the runtime or the driver, such as `cudaLaunchKernel`."""
    return bool(re.match(r"(cuda|cu|hip)[A-Z]", name))


def synchronise(gpus: Sequence[int]) -> None:
    for gpu in gpus:
        _cuda().synchronize(gpu)


def event_seconds(target: Target, gpu: int, number: int, flush: bool) -> list[float]:
    """For each call, the time between two events on the GPU's current stream."""
    pairs = [(_cuda().Event(enable_timing=True), _cuda().Event(enable_timing=True)) for _ in range(number)]
    cache = getattr(_cuda().get_device_properties(gpu), "L2_cache_size", 0)
    torch = loaded_torch()
    filler = torch.empty(max(_LEAST_FLUSH, 2 * cache), dtype=torch.int8, device=f"cuda:{gpu}") if flush else None

    def iterations() -> Iterator[None]:
        stream = _cuda().current_stream(gpu)
        for start, end in pairs:
            if filler is not None:
                filler.zero_()
            start.record(stream)
            yield
            end.record(stream)

    target.drive(iterations())
    synchronise([gpu])
    return [start.elapsed_time(end) / 1e3 for start, end in pairs]


def counts_memory() -> bool:
    """Other allocators than torch's own report zeros."""
    return bool(_cuda().get_allocator_backend() == "native")


def peak_bytes(target: Target, gpus: Sequence[int]) -> int:
    """The most that tensors asked for during one call, above what they held before, summed over the GPUs."""
    peaks: list[int] = []

    @contextlib.contextmanager
    def watching() -> Iterator[None]:
        for gpu in gpus:
            _cuda().reset_peak_memory_stats(gpu)
        # Unlike allocated bytes, requested bytes do not depend on which cached blocks happen to be free.
        before = sum(_cuda().memory_stats(gpu)["requested_bytes.all.current"] for gpu in gpus)
        yield
        peaks.append(sum(_cuda().memory_stats(gpu)["requested_bytes.all.peak"] for gpu in gpus) - before)

    target.run_within(1, watching())
    return peaks[0]
