"""Unary and binary operators over seeded shapes and strides, which catch what round, contiguous sizes hide."""

from collections.abc import Iterator

import torch
from torch.utils.benchmark import Timer
from torch.utils.benchmark.utils.fuzzer import FuzzedParameter, FuzzedTensor, Fuzzer

CASES = 6
UNARY = ("abs", "exp", "sigmoid")
BINARY = ("add", "mul", "maximum")


def cases(names: str, seed: int) -> Iterator[tuple[dict[str, torch.Tensor], str]]:
    """Tensors of one shape, each with strides of its own, and a description that is true of them alone.

    torch's ready-made fuzzers are not used: they draw from tables of probabilities, which some releases refuse.
    """
    sizes = ("k0", "k1", "k2")
    steps = {name: tuple(f"{name}_step{axis}" for axis in range(len(sizes))) for name in names}
    fuzzer = Fuzzer(
        parameters=[
            FuzzedParameter("dimensions", 1, len(sizes), "uniform", strict=True),
            *(FuzzedParameter(size, 2, 4096, "loguniform") for size in sizes),
            *(FuzzedParameter(step, 1, 3, "loguniform") for own in steps.values() for step in own),
        ],
        tensors=[
            FuzzedTensor(name, sizes, steps[name], min_elements=256, max_elements=2**18, dim_parameter="dimensions")
            for name in names
        ],
        seed=seed,
    )
    for tensors, _, _ in fuzzer.take(CASES):  # type: ignore[no-untyped-call]
        shape = "×".join(map(str, tensors[names[0]].shape))
        strides = " and ".join(",".join(map(str, tensor.stride())) for tensor in tensors.values())
        yield tensors, f"{shape}, strides {strides}"


def bench_unary() -> Iterator[Timer]:
    for tensors, layout in cases("x", seed=1):
        for operator in UNARY:
            yield Timer(f"torch.{operator}(x)", globals=tensors, sub_label=layout, description=operator)


def bench_binary() -> Iterator[Timer]:
    for tensors, layout in cases("xy", seed=2):
        for operator in BINARY:
            yield Timer(f"torch.{operator}(x, y)", globals=tensors, sub_label=layout, description=operator)
