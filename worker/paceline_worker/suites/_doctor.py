"""What `paceline doctor` times: one benchmark for each resource that a neighbour can take."""

from collections.abc import Iterator

import torch
from torch.utils.benchmark import Timer


def bench_reference() -> Iterator[Timer]:
    yield Timer("x + x", globals={"x": torch.ones(16)}, label="dispatch")
    yield Timer("x @ x", globals={"x": torch.ones(128, 128)}, label="arithmetic")
    x = torch.ones(4 * 2**20)
    yield Timer("y.copy_(x)", globals={"x": x, "y": torch.empty_like(x)}, label="memory traffic")
