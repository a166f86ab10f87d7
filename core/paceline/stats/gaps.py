"""Order statistics of arrays in which NaN marks a gap. numpy's own are several times slower, and warn."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]

CACHED_COLUMNS = 128


def count(values: Floats, axis: int = 0) -> Indices:
    counts: Indices = np.count_nonzero(~np.isnan(values), axis=axis)
    return counts


def mean(values: Floats) -> Floats:
    """Of each column; NaN where it is all gaps."""
    counts = count(values)
    least = np.fmin.reduce(values, axis=0, initial=np.nan)  # Taken out first, so that equal values give that value.
    means: Floats = least + np.nansum(values - least, axis=0) / np.maximum(counts, 1)
    return means


def quantile(values: Floats, fraction: float, axis: int = 0) -> Floats:
    """Interpolated along `axis`; NaN where that is all gaps."""
    values = np.moveaxis(values, axis, -1)
    *shape, length = values.shape
    if not values.size:
        return np.full(shape, np.nan)
    ordered = np.array(values, order="C").reshape(-1, length)
    ordered.sort()
    rows = np.arange(len(ordered))
    last = np.full(len(ordered), length - 1)
    with_gaps = np.flatnonzero(np.isnan(ordered[:, -1]))  # Gaps sort last.
    last[with_gaps] = np.maximum(count(ordered[with_gaps], axis=1) - 1, 0)
    position = last * fraction
    below = position.astype(np.intp)
    low, high = ordered[rows, below], ordered[rows, np.minimum(below + 1, last)]
    quantiles: Floats = low + (high - low) * (position - below)
    return quantiles.reshape(shape)


def median(values: Floats, axis: int = 0) -> Floats:
    return quantile(values, 0.5, axis)


def packing(values: Floats) -> Indices:
    """For each column, the order of rows that puts its gaps first and keeps its values in sequence."""
    return np.argsort(~np.isnan(values), axis=0, kind="stable")


def packed(values: Floats) -> Floats:
    """Each column's values moved to its end, so that row -1 holds every column's newest."""
    return np.take_along_axis(values, packing(values), axis=0) if np.isnan(values).any() else values


def running_median(values: Floats, reach: int) -> Floats:
    """The median of each value and the `reach` values on either side of it in its column. It keeps steps sharp."""
    if not np.isnan(values).any():
        return _running_median(values, reach)
    order = packing(values)
    medians = np.empty_like(values)
    np.put_along_axis(medians, order, _running_median(np.take_along_axis(values, order, axis=0), reach), axis=0)
    return medians


def _running_median(values: Floats, reach: int) -> Floats:
    margin = np.full((reach, values.shape[1]), np.nan)
    windows = np.lib.stride_tricks.sliding_window_view(np.vstack([margin, values, margin]), 2 * reach + 1, axis=0)
    medians = np.empty_like(values)
    for start in range(0, values.shape[1], CACHED_COLUMNS):
        block = slice(start, start + CACHED_COLUMNS)
        medians[:, block] = _middle(list(np.moveaxis(windows[:, block], -1, 0)))
    at_an_end = np.isnan(medians) & ~np.isnan(values)
    medians[at_an_end] = median(windows[at_an_end], axis=1)
    return medians


def _middle(arrays: list[Floats]) -> Floats:
    """The median of an odd number of arrays, by half a bubble sort: far faster than sorting each short window."""
    for _ in range(len(arrays) // 2 + 1):
        largest = arrays.pop()
        for index, other in enumerate(arrays):
            arrays[index], largest = np.minimum(other, largest), np.maximum(other, largest)
    return largest
