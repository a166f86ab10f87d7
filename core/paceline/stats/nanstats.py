"""Order statistics of arrays in which NaN marks a gap. numpy's own are several times slower, and warn."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]  # Single or double precision; these functions return what they are given.
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]

MAD_TO_DEVIATION = 1.48  # Turns a median absolute deviation into the standard deviation of normal noise.

_CACHED_COLUMNS = 400  # A running median's dozen arrays of this width fit the processor's cache.


def count(values: Floats, axis: int = 0) -> Indices:
    """How many values there are along `axis`."""
    is_gap = np.isnan(values)
    missing = is_gap.sum(axis, np.int32) if is_gap.any() else 0
    counts: Indices = np.full(is_gap.shape[:axis] + is_gap.shape[axis + 1 :], is_gap.shape[axis]) - missing
    return counts


def as_zeros(values: Floats) -> Floats:
    """`values` with zero in each gap. It is the same array if there are none."""
    is_gap = np.isnan(values)
    return np.where(is_gap, 0, values) if is_gap.any() else values


def mean(values: Floats) -> Floats:
    """The mean of each column; NaN where it is all gaps."""
    least = np.fmin.reduce(values, axis=0, initial=np.nan)  # Taken out first, so that equal values give that value.
    means: Floats = least + as_zeros(values - least).sum(axis=0) / np.maximum(count(values), 1, dtype=values.dtype)
    return means


def quantile(values: Floats, fraction: float, axis: int = 0) -> Floats:
    """The interpolated quantile of a vector, or of a matrix along `axis`; NaN where that is all gaps."""
    if values.ndim == 1:
        return quantile(values[:, None], fraction).reshape(())
    ordered = np.array(values if axis else values.T, order="C")
    if not ordered.size:
        return np.full(len(ordered), np.nan, values.dtype)
    ordered.sort()
    rows: Indices | slice = slice(None)
    last: Any = ordered.shape[1] - 1
    if np.isnan(ordered[:, -1]).any():  # Gaps sort last.
        rows, last = np.arange(len(ordered)), np.maximum(count(ordered, axis=1) - 1, 0)
    position = last * fraction
    below = np.intp(position)
    low, high = ordered[rows, below], ordered[rows, below + (position > below)]
    quantiles: Floats = low + (high - low) * np.asarray(position - below, values.dtype)
    return quantiles


def median(values: Floats, axis: int = 0) -> Floats:
    return quantile(values, 0.5, axis)


def columns(values: Floats, which: Flags | Indices) -> Floats:
    """`values[:, which]`, kept in rows. Indexing lays it out in columns, and mixed layouts make arithmetic slow."""
    return values.compress(which, axis=1) if which.dtype == bool else values.take(which, axis=1)


def _packing(is_gap: Flags) -> tuple[Flags, Flags]:
    """Where the values are, and where they are once moved to the end. Transposed, so that they go column by column."""
    return ~is_gap.T, np.arange(len(is_gap)) >= is_gap.sum(axis=0)[:, None]


def _moved(values: Floats, source: Flags, target: Flags) -> Floats:
    moved = np.full(values.shape, np.nan, values.dtype)
    moved.T[target] = values.T[source]
    return moved


def packed(values: Floats) -> Floats:
    """Each column's values moved to its end, so that row -1 holds every column's newest."""
    is_gap = np.isnan(values)
    return _moved(values, *_packing(is_gap)) if is_gap.any() else values


def unpacked(values: Floats, original: Floats) -> Floats:
    """What was made from `packed(original)`, back in the rows that it came from."""
    is_gap = np.isnan(original)
    return _moved(values, *reversed(_packing(is_gap))) if is_gap.any() else values


def running_median(values: Floats, radius: int, *, level_end: bool = False) -> Floats:
    """The median of each value and the `radius` values on either side of it in its column. It keeps steps sharp.

    Windows shrink at the ends. With `level_end`, the last values take the last whole window's median instead.
    """
    medians = np.empty(values.shape, values.dtype)
    for start in range(0, values.shape[1], _CACHED_COLUMNS):
        block = values[:, start : start + _CACHED_COLUMNS]
        own = _running_median(packed(block), radius)
        if level_end and len(own) > radius:
            np.copyto(own[-radius:], own[-radius - 1], where=~np.isnan(own[-radius - 1]))
        medians[:, start : start + _CACHED_COLUMNS] = unpacked(own, block)
    return medians


def _running_median(middle: Floats, radius: int) -> Floats:
    width = middle.shape[1]
    margin = np.full((radius, width), np.nan, middle.dtype)
    padded = np.concatenate([margin, middle, margin])
    middle = padded[radius:-radius]
    # Sorting each short window would be far slower than this. Each stretch of `radius` values is sorted once, and
    # is the left side of one value and the right side of another. Pairing one side's least with the other's greatest
    # parts the lower half from the upper, and the median is the value itself, held between the two.
    ranks = _sorted([padded[start : len(padded) - radius + 1 + start] for start in range(radius)])
    pairs = [(left[: -radius - 1], right[radius + 1 :]) for left, right in zip(ranks, reversed(ranks), strict=True)]
    lower = functools.reduce(np.maximum, (np.minimum(*pair) for pair in pairs))
    upper = functools.reduce(np.minimum, (np.maximum(*pair) for pair in pairs))
    medians: Floats = np.minimum(np.maximum(middle, lower), upper, order="C")
    at_an_end = np.flatnonzero(np.isnan(medians) & ~np.isnan(middle))
    windows = padded.take(at_an_end[:, None] + width * np.arange(2 * radius + 1))
    medians.put(at_an_end, median(windows, axis=1))
    return medians


def _sorted(arrays: list[Floats]) -> list[Floats]:
    """The arrays sorted element by element, by a bubble sort. A gap spreads to every rank."""
    for end in reversed(range(len(arrays))):
        for at in range(end):
            arrays[at : at + 2] = np.minimum(*arrays[at : at + 2]), np.maximum(*arrays[at : at + 2])
    return arrays
