"""A sequential test on pairs of processes that measured both sides in turn. Samples in a pair are not independent.

Each number of pairs has its own share of the false-alarm budget, and the shares add up to one. So the test may be
asked after every pair, and again when further runs are pooled, and it needs no record of who asked when.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from scipy import special

FALSE_ALARMS = 0.02  # For a whole comparison.
LEAST_SPREAD = 0.001  # A few pairs can agree by luck, or because the clock is coarse.
_HALF_SPENT = 10  # The number of pairs by which half of the budget is spent.


def trimmed(pairs: int) -> int:
    """How many pairs are set aside at each end, since now and then one process is slow for all its life."""
    return max(0, pairs - 4) // 4


@dataclass(frozen=True)
class PairedTest:
    """Yuen's test of a trimmed mean, which is Student's while there are too few pairs to trim."""

    rise: float  # The pairs' typical difference in cost: their log ratio, signed so that larger is worse.
    error: float  # Its standard error.
    pairs: int

    @classmethod
    def of(cls, rises: Sequence[float]) -> Self:
        """Needs two pairs or more."""
        pairs, cut = len(rises), trimmed(len(rises))
        kept = sorted(rises)[cut : pairs - cut]
        winsorised = kept[:1] * cut + kept + kept[-1:] * cut
        centre = statistics.fmean(winsorised)
        error = math.sqrt(sum((one - centre) ** 2 for one in winsorised) / len(kept) / (len(kept) - 1))
        return cls(statistics.fmean(kept), max(error, LEAST_SPREAD / math.sqrt(pairs)), pairs)

    def bound(self, chance: float) -> float:
        """The rise that identical code exceeds with this chance, at a number of pairs fixed beforehand."""
        return -float(special.stdtrit(self.pairs - 2 * trimmed(self.pairs) - 1, chance)) * self.error

    def proof(self, rows: int) -> float:
        """The rise that any of `rows` rows of identical code ever exceeds with a chance of FALSE_ALARMS at most."""
        return self.bound(FALSE_ALARMS / rows * (_spent(self.pairs) - _spent(self.pairs - 1)))


def _spent(pairs: int) -> float:
    return pairs**2 / (pairs**2 + _HALF_SPENT**2) if pairs > 1 else 0
