"""A move of a whole run, which the correction for hosts would hide: is it more than hosts do?"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from paceline.stats import gaps
from paceline.stats.gaps import Floats, Indices

CALM, FEWEST_CALM = 1 / 3, 6  # The share and least number of series that a run's shift is read from.
SHARE = 0.35  # The shift is what at least this share of them rose by.
LEAST_SPREAD = 0.012
UNUSUAL = 2.8  # In spreads.
FAR = 5.0
FAR_BEYOND_GREATEST = 1.25


def calmest(deviations: Floats) -> Indices:
    """The series to read a shift from. A change slows all alike and a host does not, so those it spares tell most."""
    filled = gaps.as_zeros(deviations)
    variances = np.einsum("rs,rs->s", filled, filled) / gaps.count(deviations)
    return np.argsort(variances)[: max(FEWEST_CALM, round(CALM * deviations.shape[1]))]


@dataclass(frozen=True)
class Shift:
    size: float
    unusual: float  # The size beyond which the run's rows are suspects,
    far: float  # and regressions.

    @classmethod
    def of(cls, rises: Floats, deviations: Floats) -> Self:
        """`rises` are the head's and `deviations` trunk's, hosts included. Negate both to look for a fall."""
        shifts = gaps.quantile(deviations, 1 - SHARE, axis=1)
        shifts = shifts[~np.isnan(shifts)]
        usual = float(np.median(shifts))
        above = np.maximum(shifts - usual, 0)  # Rare fast hosts say nothing about how slow a host can be.
        spread = float(np.hypot(np.sqrt(2 * np.sum(above**2) / max(1, len(shifts) - 3)), LEAST_SPREAD))
        far = max(FAR * spread, FAR_BEYOND_GREATEST * float(above.max()))
        return cls(float(gaps.quantile(rises, 1 - SHARE)), usual + UNUSUAL * spread, usual + far)
