"""A sequential test of paired measurements, in which both sides were measured in turn on one host.

The unit of evidence is a pair of processes, since samples from one process are not independent. The family-wise
false-positive rate is split across rows (weighted Bonferroni), and across numbers of pairs by an alpha-spending
function. So the test may be asked after every pair, and again when further runs are pooled, and it needs no record of
who asked when.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from scipy import special

FAMILY_WISE_ALPHA = 0.01  # The chance of any false regression in a whole comparison.
UNTOUCHED_SHARE = 0.1  # Of that, for the rows that run nothing that changed.
TOTAL_SHARE = 0.1  # Of a row's, for the test of its total cost. The rest is for that of its typical call.
CONFIDENCE = 0.95
MIN_DEVIATION = 0.001  # Between pairs. A few can agree by luck, or because the clock is coarse.
# Luck does not take all of n pairs further than this / n from the truth: 65% for two pairs, and 22% for five.
BEYOND_LUCK = 1.0


class Family(NamedTuple):
    """The rows that share one comparison's false-positive rate."""

    rows: int
    untouched: int = 0

    def alpha(self, touched: bool | None) -> float:
        """One row's part of it. Unknown counts as touched."""
        if touched is False:
            return FAMILY_WISE_ALPHA * UNTOUCHED_SHARE / self.rows
        return FAMILY_WISE_ALPHA * (1 - UNTOUCHED_SHARE) / max(1, self.rows - self.untouched)


def trim_count(pairs: int) -> int:
    """How many pairs are set aside at each end, since now and then one process is slow for all its life."""
    return pairs // 8


def alpha_spent(pairs: int) -> float:
    """The share of alpha that the looks at up to this many pairs may use: none at two, and half by seven."""
    beyond_two = max(0, pairs - 2)
    return beyond_two**2 / (beyond_two**2 + 25)


@dataclass(frozen=True)
class PairedTest:
    """Yuen's test of a trimmed mean, which is Student's t-test while there are too few pairs to trim.

    With few pairs that allows for any noise at all, so effects that are all beyond luck count too.
    """

    effect: float  # The trimmed mean of the pairs' log ratios, signed so that larger is worse.
    standard_error: float
    pairs: int
    least: float
    most: float

    @classmethod
    def of(cls, effects: Sequence[float]) -> Self:
        """The test of one effect size for each pair. It needs two pairs or more."""
        pairs, cut = len(effects), trim_count(len(effects))
        kept = sorted(effects)[cut : pairs - cut]
        winsorised = kept[:1] * cut + kept + kept[-1:] * cut
        centre = statistics.fmean(winsorised)
        error = math.sqrt(sum((one - centre) ** 2 for one in winsorised) / len(kept) / (len(kept) - 1))
        error = max(error, MIN_DEVIATION / math.sqrt(pairs))
        return cls(statistics.fmean(kept), error, pairs, min(effects), max(effects))

    def critical_effect(self, alpha: float) -> float:
        """The effect that identical code exceeds with probability `alpha`, at a number of pairs fixed beforehand."""
        freedom = self.pairs - 2 * trim_count(self.pairs) - 1
        return -float(special.stdtrit(freedom, alpha)) * self.standard_error

    def interval(self) -> tuple[float, float]:
        """The effect's confidence interval, which is not widened for stopping early."""
        margin, luck = self.critical_effect((1 - CONFIDENCE) / 2), BEYOND_LUCK / self.pairs
        return max(self.effect - margin, self.least - luck), min(self.effect + margin, self.most + luck)

    def threshold(self, alpha: float) -> float:
        """The size of effect that is significant at this look, for a row whose looks may spend `alpha` in all."""
        this_look = alpha_spent(self.pairs) - alpha_spent(self.pairs - 1)
        nearest = self.effect - self.least if self.effect > 0 else self.most - self.effect
        by_t_test = self.critical_effect(alpha * this_look) if this_look else math.inf
        return min(by_t_test, BEYOND_LUCK / self.pairs + nearest)
