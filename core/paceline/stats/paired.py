"""A sequential test of paired measurements, in which both sides were measured in turn on one host.

The unit of evidence is a pair of processes, since samples from one process are not independent. The family-wise
false-positive rate is split across rows (Bonferroni), and across numbers of pairs by an alpha-spending function. So the
test may be asked after every pair, and again when further runs are pooled, and it needs no record of who asked when.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from scipy import special

FAMILY_WISE_ALPHA = 0.02  # The chance of any false regression in a whole comparison.
CONFIDENCE = 0.95
MIN_DEVIATION = 0.001  # Between pairs. A few can agree by luck, or because the clock is coarse.
_HALF_SPENT = 10  # The number of pairs by which half of alpha is spent.


def trim_count(pairs: int) -> int:
    """How many pairs are set aside at each end, since now and then one process is slow for all its life."""
    return max(0, pairs - 4) // 4


def alpha_spent(pairs: int) -> float:
    """The share of alpha that the looks at up to this many pairs may use: n² / (n² + 100)."""
    return pairs**2 / (pairs**2 + _HALF_SPENT**2) if pairs > 1 else 0


@dataclass(frozen=True)
class PairedTest:
    """Yuen's test of a trimmed mean, which is Student's t-test while there are too few pairs to trim."""

    effect: float  # The trimmed mean of the pairs' log ratios, signed so that larger is worse.
    standard_error: float
    pairs: int

    @classmethod
    def of(cls, effects: Sequence[float]) -> Self:
        """The test of one effect size for each pair. It needs two pairs or more."""
        pairs, cut = len(effects), trim_count(len(effects))
        kept = sorted(effects)[cut : pairs - cut]
        winsorised = kept[:1] * cut + kept + kept[-1:] * cut
        centre = statistics.fmean(winsorised)
        error = math.sqrt(sum((one - centre) ** 2 for one in winsorised) / len(kept) / (len(kept) - 1))
        return cls(statistics.fmean(kept), max(error, MIN_DEVIATION / math.sqrt(pairs)), pairs)

    def critical_effect(self, alpha: float) -> float:
        """The effect that identical code exceeds with probability `alpha`, at a number of pairs fixed beforehand."""
        freedom = self.pairs - 2 * trim_count(self.pairs) - 1
        return -float(special.stdtrit(freedom, alpha)) * self.standard_error

    def margin(self) -> float:
        """Half the width of the effect's confidence interval, which is not widened for stopping early."""
        return self.critical_effect((1 - CONFIDENCE) / 2)

    def threshold(self, rows: int) -> float:
        """The effect that is significant at this look, in a comparison of `rows` rows."""
        this_look = alpha_spent(self.pairs) - alpha_spent(self.pairs - 1)
        return self.critical_effect(FAMILY_WISE_ALPHA / rows * this_look)
