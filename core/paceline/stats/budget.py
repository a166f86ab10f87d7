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


def bar(scores: Floats, trunk_scores: Floats, standard: Standard, suites: int) -> float:
    """The score at which a series of this run meets the standard.

    Noise spikes come alone, and code slows several series at once. So the bar is highest for one series, and falls
    with the number that clear it: a step-up rule, as Benjamini and Hochberg's. `suites` share the budget.
    """
    runs, series = trunk_scores.shape
    ranks = np.arange(1.0, series + 1)
    rates = np.minimum(RATE * ranks**COMPANY, 0.15 * series)
    tail = np.sort(trunk_scores[trunk_scores > 0])[::-1]
    seen = np.append(tail, 0)[np.minimum((rates * runs).astype(np.intp), len(tail))]
    excess = np.maximum(0, seen + special.stdtrit(runs, rates / series))
    alone = -standard.normal * special.ndtri(rates / series) + standard.excess * excess
    bars = np.clip(alone * (IN_COMPANY + (1 - IN_COMPANY) * ranks**-COMPANY), standard.least, standard.most)
    bars = np.minimum.accumulate(bars) * suites**SHARING
    cleared = int(np.flatnonzero(np.sort(scores)[::-1] >= bars).max(initial=-1)) + 1
    # The bar that one more series would have to clear; by the rule's construction, no other does.
    return float(bars[min(cleared, series - 1)])
