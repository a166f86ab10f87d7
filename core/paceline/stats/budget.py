"""How many noises a series must rise by, so that a whole harmless pull request rarely raises an alarm."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from paceline.stats.gaps import Floats

RATE = 0.1  # Trunk's tail is read where this many series a run exceed it.
SHARING = 0.2  # Bars grow with this power of the number of suites that share the budget.


@dataclass(frozen=True)
class Standard:
    """A bar as `normal * the normal quantile + excess * how far trunk's tail lies beyond that quantile`."""

    normal: float
    excess: float
    least: float
    most: float


PROOF = Standard(normal=1.7, excess=6.0, least=5.0, most=30.0)
DOUBT = Standard(normal=1.6, excess=1.5, least=2.75, most=12.0)
COMPANY = 1.5  # How fast the bar falls with the number of series that rose.
IN_COMPANY = 0.3


class Tails:
    """How far trunk's runs stray either way. Arrays have an entry for each number of series that rise together."""

    def __init__(self, trunk_scores: Floats, suites: int) -> None:
        """`suites` share the budget."""
        runs, series = trunk_scores.shape
        ranks = np.arange(1.0, series + 1)
        rates, of_rank = np.unique(np.minimum(RATE * ranks**COMPANY, 0.15 * series), return_inverse=True)
        places, expected = (rates * runs).astype(np.intp), -special.stdtrit(runs, rates / series)
        # Only a score beyond the least that is expected can show an excess, and most are not.
        scores = trunk_scores.ravel()
        far = np.sort(scores.compress(np.abs(scores) > float(expected.min())))
        seen = {1: far[::-1], -1: -far}
        self._excess = {
            direction: np.maximum(0, np.append(tail, 0)[np.minimum(places, len(tail))] - expected)[of_rank]
            for direction, tail in seen.items()
        }
        self._normal = -special.ndtri(rates / series)[of_rank]
        self._in_company = IN_COMPANY + (1 - IN_COMPANY) * ranks**-COMPANY
        self._sharing = suites**SHARING

    def bar(self, scores: Floats, direction: int, standard: Standard) -> float:
        """The score at which a series of this run meets the standard, for a rise (1) or a fall (-1).

        Noise spikes come alone, and code slows several series at once. So the bar is highest for one series, and
        falls with the number that clear it: a step-up rule, as Benjamini and Hochberg's.
        """
        alone = standard.normal * self._normal + standard.excess * self._excess[direction]
        bars = np.minimum.accumulate(np.clip(alone * self._in_company, standard.least, standard.most)) * self._sharing
        cleared = int(np.flatnonzero(np.sort(scores)[::-1] >= bars).max(initial=-1)) + 1
        # The bar that one more series would have to clear; by the rule's construction, no other does.
        return float(bars[min(cleared, len(bars) - 1)])
