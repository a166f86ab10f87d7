"""The allocator under contention: many threads each take a batch of small tensors, hold it briefly and free it."""

import time
from collections.abc import Callable

import torch

import paceline

TENSORS = 80
ELEMENTS = 200
HOLD_SECONDS = 0.005


@paceline.stress(threads=32, buckets=[0.01, 0.02, 0.03, 0.04, 0.05, 0.1, 0.2])
def bench_alloc() -> Callable[[], None]:
    def allocate_hold_and_free() -> None:
        held = [torch.empty(ELEMENTS, dtype=torch.int64) for _ in range(TENSORS)]
        time.sleep(HOLD_SECONDS)
        held.clear()

    return allocate_hold_and_free
