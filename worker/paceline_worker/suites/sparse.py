"""A row-compressed sparse tensor, the form that an embedding's gradient takes, beside dense and torch's COO tensors."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import torch
from torch.utils.benchmark import Timer

import paceline

ROWS, WIDTH = 10_000, 64
DENSITIES = {"0.1%": 0.001, "1%": 0.01, "10%": 0.1, "50%": 0.5}  # The share of rows that are not zero.


@dataclass(frozen=True)
class RowSparse:
    """The indices of a matrix's non-zero rows, and their values. Rows that are listed more than once add up."""

    indices: torch.Tensor
    values: torch.Tensor
    shape: torch.Size

    @classmethod
    def from_dense(cls, dense: torch.Tensor) -> RowSparse:
        indices = dense.any(dim=1).nonzero().flatten()
        return cls(indices, dense[indices], dense.shape)

    @classmethod
    def from_coo(cls, coo: torch.Tensor) -> RowSparse:
        if coo.sparse_dim() != 1:
            raise ValueError("the COO tensor must be sparse in its rows only, as an embedding's gradient is")
        return cls(coo._indices()[0], coo._values(), coo.shape)

    def to_coo(self) -> torch.Tensor:
        return torch.sparse_coo_tensor(self.indices.unsqueeze(0), self.values, self.shape, check_invariants=False)

    def to_dense(self) -> torch.Tensor:
        return self.values.new_zeros(self.shape).scatter_add_(
            0, self.indices[:, None].expand_as(self.values), self.values
        )

    def __add__(self, other: RowSparse) -> RowSparse:
        if self.shape != other.shape:
            raise ValueError(f"cannot add shapes {tuple(self.shape)} and {tuple(other.shape)}")
        return RowSparse(torch.cat([self.indices, other.indices]), torch.cat([self.values, other.values]), self.shape)

    @property
    def nbytes(self) -> int:
        return self.indices.nbytes + self.values.nbytes


def gradient(density: float, seed: int = 0) -> torch.Tensor:
    generator = torch.Generator().manual_seed(seed)
    rows = torch.randperm(ROWS, generator=generator)[: round(ROWS * density)]
    return torch.zeros(ROWS, WIDTH).index_copy_(0, rows, torch.randn(len(rows), WIDTH, generator=generator))


def checked(
    density: str, expected: torch.Tensor, variants: dict[str, Callable[[], torch.Tensor | RowSparse]]
) -> Iterator[Timer]:
    """A Timer for each variant. One whose answer is wrong fails, however fast it is."""
    for name, operation in variants.items():
        wrong = not torch.allclose(operation().to_dense(), expected)
        setup = "raise AssertionError('the answer differs from the dense one')" if wrong else "pass"
        yield Timer("operation()", setup, globals={"operation": operation}, sub_label=name, description=density)


def bench_from_dense() -> Iterator[Timer]:
    for label, density in DENSITIES.items():
        dense = gradient(density)
        yield from checked(
            label,
            dense,
            {"dense": dense.clone, "rows": partial(RowSparse.from_dense, dense), "coo": partial(dense.to_sparse, 1)},
        )


def bench_from_coo() -> Iterator[Timer]:
    for label, density in DENSITIES.items():
        dense = gradient(density)
        yield from checked(label, dense, {"rows": partial(RowSparse.from_coo, dense.to_sparse(1))})


def bench_to_coo() -> Iterator[Timer]:
    for label, density in DENSITIES.items():
        dense = gradient(density)
        yield from checked(label, dense, {"rows": RowSparse.from_dense(dense).to_coo})


def bench_to_dense() -> Iterator[Timer]:
    for label, density in DENSITIES.items():
        dense = gradient(density)
        yield from checked(
            label, dense, {"rows": RowSparse.from_dense(dense).to_dense, "coo": dense.to_sparse(1).to_dense}
        )


def bench_add() -> Iterator[Timer]:
    for label, density in DENSITIES.items():
        a, b = gradient(density), gradient(density, seed=1)
        yield from checked(
            label,
            a + b,
            {
                "dense": partial(a.add, b),
                "rows": partial(RowSparse.from_dense(a).__add__, RowSparse.from_dense(b)),
                "coo": partial(a.to_sparse(1).add, b.to_sparse(1)),
            },
        )


def bench_storage() -> Iterator[paceline.Metric]:
    for label, density in DENSITIES.items():
        dense = gradient(density)
        reduction = dense.nbytes / RowSparse.from_dense(dense).nbytes
        yield paceline.Metric(
            "size_reduction", reduction, "×", better="higher", exact=True, params={"description": label}
        )
