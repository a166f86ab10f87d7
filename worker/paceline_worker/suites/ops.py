"""Elementwise addition and matrix multiplication, from sizes where dispatch dominates to ones where arithmetic does."""

import itertools
from collections.abc import Iterator

import torch
from torch.utils.benchmark import Timer


def _has_gpu() -> bool:
    """Raises if it has one whose driver is too old, which `is_available` only warns of."""
    if torch.version.cuda and not torch.cuda.is_available():
        try:
            torch.cuda.init()  # type: ignore[no-untyped-call]
        except RuntimeError as error:
            if "too old" in str(error):
                raise
    return torch.cuda.is_available()


DEVICES = ("cpu", "cuda") if _has_gpu() else ("cpu",)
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
