"""A t-test on pairs of processes that measured both sides in turn. Samples within a pair are not independent."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from scipy import special

FALSE_ALARMS = 0.02  # For a whole comparison.
LEAST_SPREAD = 0.001  # A few pairs can agree by luck, or because the clock is coarse.


@dataclass(frozen=True)
class PairedTest:
    rise: float  # The mean of the pairs' differences in cost: their log ratios, signed so that larger is worse.
    error: float  # Its standard error.
    pairs: int

    @classmethod
    def of(cls, rises: Sequence[float]) -> Self:
        """Needs two pairs or more."""
        rise = statistics.fmean(rises)
        spread = math.sqrt(sum((one - rise) ** 2 for one in rises) / (len(rises) - 1))
        return cls(rise, max(spread, LEAST_SPREAD) / math.sqrt(len(rises)), len(rises))

    def bound(self, chance: float) -> float:
        """The rise that identical code exceeds with this chance."""
        return -float(special.stdtrit(self.pairs - 1, chance)) * self.error

    def proof(self, rows: int) -> float:
        """The rise that any of `rows` rows of identical code exceeds with a chance of FALSE_ALARMS at most."""
        return self.bound(FALSE_ALARMS / rows)
