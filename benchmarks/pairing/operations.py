"""The suite under test: ten torch operations, which the project's `repeat` runs as often as `REPEATS` says."""

import importlib
from collections.abc import Callable, Iterator

import torch
from torch.nn import functional
from torch.utils.benchmark import Timer


def _operations() -> dict[str, Callable[[], object]]:
    torch.manual_seed(0)
    small, large, square = torch.rand(16), torch.rand(32_768), torch.rand(64, 64)
    image, kernel, rows = torch.rand(1, 3, 12, 12), torch.rand(4, 3, 3, 3), torch.randint(64, (128,))
    unsorted = torch.rand(256)
    return {
        "add_small": lambda: small + small,
        "mul_large": lambda: large * large,
        "sum": large.sum,
        "matmul": lambda: square @ square,
        "softmax": lambda: square.softmax(1),
        "layer_norm": lambda: functional.layer_norm(square, (64,)),
        "conv2d": lambda: functional.conv2d(image, kernel),
        "index_select": lambda: square.index_select(0, rows),
        "sort": unsorted.sort,
        "cat": lambda: torch.cat([square, square], 1),
    }


def bench_operations() -> Iterator[Timer]:
    project = importlib.import_module("project")
    for name, operation in _operations().items():
        inputs = {"repeat": project.repeat, "operation": operation, "times": project.REPEATS[name]}
        yield Timer("repeat(operation, times)", globals=inputs, label=name)
