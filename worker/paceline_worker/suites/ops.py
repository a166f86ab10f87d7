"""Elementwise addition and matrix multiplication, from sizes where dispatch dominates to ones where arithmetic does."""

import itertools
from collections.abc import Iterator

import torch
from torch.utils.benchmark import Timer

DEVICES = ("cpu", "cuda") if torch.cuda.is_available() else ("cpu",)
THREADS = (1, 4)
ROWS = (1, 10, 100, 1_000, 10_000, 50_000)
MATRIX_SIDES = (16, 128, 512)


def bench_add() -> Iterator[Timer]:
    for device, rows, threads in itertools.product(DEVICES, ROWS, THREADS):
        x, y = torch.ones(rows, 4, device=device), torch.ones(rows, 4, device=device)
        inputs = {"x": x, "y": y, "zero": torch.zeros((), device=device)}
        for variant, statement in (("plain", "x + y"), ("extra zero", "x + y + zero")):
            yield Timer(
                statement,
                globals=inputs,
                label="add",
                sub_label=variant,
                description=f"{rows}×4",
                env=device,
                num_threads=threads,
            )


def bench_matmul() -> Iterator[Timer]:
    for device, side, threads in itertools.product(DEVICES, MATRIX_SIDES, THREADS):
        generator = torch.Generator().manual_seed(side)
        a, b = (torch.rand(side, side, generator=generator).to(device) for _ in range(2))
        yield Timer("a @ b", globals={"a": a, "b": b}, description=f"{side}×{side}", env=device, num_threads=threads)
