"""Finds the changes of each series by a penalised least-squares fit of levels."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from paceline.stats.steps.change import Change

Floats = NDArray[np.float64]
PENALTY = 30.0


def find_changes(values: Floats, *, exact: ArrayLike = False, floor: ArrayLike = 0.02) -> list[Change]:
    """The changes in `values` (commits by series, oldest first, NaN where not measured), by column and then row."""
    count = values.shape[1]
    exacts, floors = np.broadcast_to(exact, count), np.broadcast_to(floor, count)
    return [c for j in range(count) for c in _changes(j, values[:, j], 2 if exacts[j] else 3, float(floors[j]))]


def _changes(column: int, values: Floats, shortest: int, floor: float) -> Iterator[Change]:
    rows = np.flatnonzero(np.isfinite(values))
    raw = values[rows]
    if len(raw) < 2 * shortest or raw.min() == raw.max():
        return
    points = np.log(raw) if raw.min() > 0 else raw / np.abs(raw).max()
    noise = max(float(np.quantile(np.abs(np.diff(points)), 0.7)) / 1.47, 1e-6)
    smooth = np.median(sliding_window_view(np.pad(points, shortest - 1, "reflect"), 2 * shortest - 1), axis=1)
    edges = _partition((smooth - smooth[0] + np.clip(points - smooth, -2 * noise, 2 * noise)) / noise, shortest)
    for start, at, end in zip(edges, edges[1:], edges[2:], strict=False):
        before, after = float(np.median(raw[start:at])), float(np.median(raw[at:end]))
        if abs(after - before) > floor * min(abs(before), abs(after)):
            error = noise * math.sqrt(1 / (at - start) + 1 / (end - at))
            z = abs(np.median(points[at:end]) - np.median(points[start:at])) / error
            yield Change(column, int(rows[at]), int(rows[at - 1]), before, after, math.erf(z / 4), "step")


def _partition(points: Floats, shortest: int) -> list[int]:
    sums = np.concatenate([[0], np.cumsum(points)])
    best, start = np.full(len(sums), np.inf), np.zeros(len(sums), int)
    best[0] = 0
    for end in range(shortest, len(sums)):
        starts = np.arange(end - shortest + 1)
        cost = best[starts] - (sums[end] - sums[starts]) ** 2 / (end - starts) + PENALTY
        start[end], best[end] = cost.argmin(), cost.min()
    edges = [len(points)]
    while edges[-1]:
        edges.append(int(start[edges[-1]]))
    return edges[::-1]
