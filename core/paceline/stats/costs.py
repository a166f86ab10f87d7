"""Values as costs: numbers in which larger is worse and 0.01 is about 1%, whatever the unit and direction."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from paceline.stats import gaps
from paceline.stats.gaps import Flags, Floats

LARGEST_COST = 1e9
NEARLY_ZERO = 1e-9


@dataclass(frozen=True)
class Costs:
    """Logarithms for the series that are positive; plain ratios for those with zeros or negative values."""

    sign: Floats  # 1 where lower is better, else -1.
    reference: Floats  # A positive value of each series' own size.
    logarithmic: Flags

    @classmethod
    def suiting(cls, history: Floats, base: Floats, head: Floats, lower_is_better: Flags) -> Self:
        """`history` and `head` are runs by series, and `base` has a value for each series."""
        reference = np.abs(base)
        for fallback in (history, head):
            zero = ~(reference > 0)
            reference[zero] = gaps.mean(np.abs(fallback[:, zero]))
        # A rate that fell to zero stays logarithmic, so that it is never milder than one that fell to nearly zero.
        plain = (base <= 0) | (history <= 0).any(axis=0) | (head < 0).any(axis=0)
        plain |= lower_is_better & (head == 0).any(axis=0)
        return cls(np.where(lower_is_better, 1.0, -1.0), np.where(reference > 0, reference, 1), ~plain)

    def of(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            costs: Floats = values / self.reference
        np.clip(costs, np.where(self.logarithmic, NEARLY_ZERO, -LARGEST_COST), LARGEST_COST, out=costs)
        np.log(costs, out=costs, where=bool(self.logarithmic.all()) or self.logarithmic)
        costs *= self.sign
        return costs

    def size(self, fractions: Floats, direction: int) -> Floats:
        """How far the cost moves when a value gets worse (1) or better (-1) by these fractions."""
        ratios = np.maximum(1 + direction * self.sign * fractions, NEARLY_ZERO)
        return np.where(self.logarithmic, np.abs(np.log(ratios)), fractions)

    def change(self, rises: Floats) -> Floats:
        """Rises in cost as signed fractions of the base's size."""
        return np.where(self.logarithmic, np.expm1(np.minimum(self.sign * rises, 100)), self.sign * rises)
