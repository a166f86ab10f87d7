"""Proposes cuts generously and cheaply, by binary segmentation. Judging them comes later."""

import numpy as np

from paceline.stats.steps.points import Points
from paceline.stats.steps.spans import Floats, Ints, Spans

REACHES = (4, 16, 1_000_000)  # Points compared on each side. The short ones see a step that was soon reverted.


def propose_cuts(points: Points, values: Floats, precision: Floats, cuts: Ints, least_gain: Floats) -> Ints:
    """`cuts`, and every further cut that gains more log-likelihood than its series' `least_gain`."""
    typical = points.each.mean(precision)
    weight = precision / points.each.spread(typical)
    weights = np.concatenate([[0], np.cumsum(weight)])
    sums = np.concatenate([[0], np.cumsum(weight * _without_spikes(points, values, precision))])
    edges = points.edges(cuts)
    start, end = edges[:-1], edges[1:]
    while (roomy := end - start >= 2 * points.shortest).any():
        start, end = start[roomy], end[roomy]
        places = Spans(start + points.shortest, end - points.shortest + 1)
        at, first, last = places.index, places.spread(start), places.spread(end)
        weight_at, sum_at, gain = weights[at], sums[at], np.zeros(len(at))
        for reach in REACHES:
            low, high = np.maximum(first, at - reach), np.minimum(last, at + reach)
            left, right = weight_at - weights[low], weights[high] - weight_at
            step = (sums[high] - sum_at) / right - (sum_at - sums[low]) / left
            gain = np.maximum(gain, step**2 * left * right / (left + right) / 2)
        best = places.argmax(gain)
        series = points.series[start]
        worthy = gain[best] * typical[series] > least_gain[series]
        new = at[best[worthy]]
        cuts = np.concatenate([cuts, new])
        start, end = np.concatenate([start[worthy], new]), np.concatenate([new, end[worthy]])
    return np.sort(cuts)


def _without_spikes(points: Points, values: Floats, precision: Floats) -> Floats:
    """Pulls each point towards a running median, which keeps the edges of every level that is long enough."""
    near = [values[index] for index in points.neighbours]
    low, high = np.minimum(near[0], near[1]), np.maximum(near[0], near[1])
    if len(near) == 4:  # The middle two of four.
        one, other = np.maximum(low, np.minimum(near[2], near[3])), np.minimum(high, np.maximum(near[2], near[3]))
        low, high = np.minimum(one, other), np.maximum(one, other)
    median: Floats = np.clip(values, low, high)
    limit = 2 / np.sqrt(precision)
    return median + np.clip(values - median, -limit, limit)
