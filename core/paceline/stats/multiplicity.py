"""Thresholds, as z-scores, that keep the family-wise false-positive rate of an unpaired comparison low.

Normal quantiles would be far too lenient for benchmark noise, so each threshold also grows with how far the tail of
trunk's own z-scores lies beyond the normal one. The weights are empirical: they bound no rate in theory.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from paceline.stats.nanstats import Floats

TAIL_RATE = 0.1  # Trunk's tail is read at the z-score that this many series of a run exceed, on average.
MAX_TAIL_SHARE = 0.15  # And never further in than this share of all z-scores.
STREAM_EXPONENT = 0.2  # Thresholds grow with this power of the number of streams.
RANK_EXPONENT = 1.5  # How fast the threshold falls with the number of series that exceed it,
MIN_RANK_FACTOR = 0.3  # and the share of the threshold for one series to which it falls.
SPELL_Z = 8.0  # Neighbouring runs of a series that both exceed this have one cause.


class Multiplicity(NamedTuple):
    """How many tests share one comparison's false-positive rate."""

    rows: int
    streams: int
    untouched: int = 0  # Of the rows, the paired ones that run nothing that changed.


@dataclass(frozen=True)
class Strictness:
    """A threshold as `normal × the normal quantile + excess × how far trunk's tail lies beyond it`, within bounds."""

    normal: float
    excess: float
    minimum: float
    maximum: float
    rate: float  # The most that plain noise may give a whole comparison, by Student's t. It overrides `maximum`.


FOR_REGRESSION = Strictness(normal=1.7, excess=6.0, minimum=5.0, maximum=30.0, rate=0.001)  # And for an improvement.
FOR_SUSPECT = Strictness(normal=1.6, excess=1.4, minimum=2.75, maximum=12.0, rate=0.06)


class Thresholds:
    """The thresholds of one stream. Arrays have an entry for each rank: the number of series that move together."""

    def __init__(self, trunk_z_scores: Floats, multiplicity: Multiplicity) -> None:
        runs, series = trunk_z_scores.shape
        ranks = np.arange(1.0, series + 1)
        rates = np.minimum(TAIL_RATE * ranks**RANK_EXPONENT, MAX_TAIL_SHARE * series)
        rates, rate_of_rank = np.unique(rates, return_inverse=True)
        positions = (rates * runs).astype(np.intp)
        expected = -special.stdtrit(runs, rates / series)
        # Only a z-score beyond the least that is expected can show an excess, and most are not.
        z_scores = _once_a_spell(trunk_z_scores).ravel()
        extremes = np.sort(z_scores.compress(np.abs(z_scores) > float(expected.min())))
        self._excess = {}
        for direction, tail in ((1, extremes[::-1]), (-1, -extremes)):
            observed = np.append(tail, 0)[np.minimum(positions, len(tail))]
            self._excess[direction] = np.maximum(0, observed - expected)[rate_of_rank]
        self._normal = -special.ndtri(rates / series)[rate_of_rank]
        self._rank_factor = MIN_RANK_FACTOR + (1 - MIN_RANK_FACTOR) * ranks**-RANK_EXPONENT
        self._stream_factor = multiplicity.streams**STREAM_EXPONENT
        self._runs, self._shares = runs, ranks / max(multiplicity.rows, series)

    def step_up(self, z_scores: Floats, direction: int, strictness: Strictness) -> float:
        """The z-score beyond which a series of this run is significantly worse (1) or better (-1).

        Outliers come alone, and code slows several series at once. So the threshold is highest for one series, and
        falls with the number that exceed it: a step-up procedure, as Benjamini and Hochberg's.
        """
        unranked = strictness.normal * self._normal + strictness.excess * self._excess[direction]
        bounded = np.clip(unranked * self._rank_factor, strictness.minimum, strictness.maximum)
        thresholds = np.minimum.accumulate(bounded) * self._stream_factor
        thresholds = np.maximum(thresholds, -special.stdtrit(self._runs, strictness.rate * self._shares))
        significant = int(np.flatnonzero(np.sort(z_scores)[::-1] >= thresholds).max(initial=-1)) + 1
        # The threshold that one more series would have to exceed; by the procedure's construction, no other does.
        return float(thresholds[min(significant, len(thresholds) - 1)])


def _once_a_spell(z_scores: Floats) -> Floats:
    """`z_scores` without the gross outliers that only continue the one before."""
    once = z_scores.copy()
    for is_gross in (z_scores > SPELL_Z, z_scores < -SPELL_Z):
        once[1:][is_gross[1:] & is_gross[:-1]] = 0
    return once
