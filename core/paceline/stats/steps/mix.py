"""Recognises a change in the mix of hosts: the usual level moves because another kind of host became the commonest."""

import numpy as np

from paceline.stats.steps.cuts import Cuts
from paceline.stats.steps.judge import SAME_COMMIT
from paceline.stats.steps.spans import Bools

WIDTH, GAP = 2.0, 5.0  # Of a level, and between distinct levels, in deviations on like hosts.
HABIT = 0.05  # The share of a segment's points that must lie at the other level.
QUORUM = 1 / 3  # When this share of a commit's cuts are changes of mix, the rest are taken for the same.


def changes_of_mix(cuts: Cuts) -> Bools:
    """The cuts between two distinct levels that both occur on both sides."""
    points, pairs = cuts.points, cuts.pairs
    # A quarter of the moves of Gaussian noise are under 0.45 of its deviation, and changes of host lie above them.
    deviation = np.maximum(points.each.quantile(np.abs(points.moves()), 0.25) / 0.45, np.sqrt(points.least_variance))
    deviation = deviation[cuts.series]
    across = np.abs(cuts.values - cuts.beside(cuts.after, cuts.before)) < pairs.spread(WIDTH * deviation)
    early, late = pairs.sum(across & (cuts.offset < 0)), pairs.sum(across & (cuts.offset >= 0))
    mixed = (early > np.maximum(1, HABIT * cuts.left)) & (late > np.maximum(1, HABIT * cuts.right))
    mixed &= np.abs(cuts.step) > GAP * deviation

    rows, window = points.row[cuts.at], np.ones(2 * SAME_COMMIT + 1)
    mixed_near, all_near = (np.convolve(np.bincount(rows, w), window)[rows + SAME_COMMIT] for w in (mixed, None))
    return np.asarray(mixed | (mixed_near >= QUORUM * all_near))
