"""A move of a whole run, which the adjustment for hosts would hide, beside what hosts do to trunk's runs.

Matrices are runs by series, holding costs less each series' level.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from paceline.stats import nanstats
from paceline.stats.nanstats import Floats, Indices

QUIET_SHARE, MIN_QUIET_SERIES = 1 / 3, 6  # The series that a run's shift is read from.
SHIFT_SHARE = 0.35  # The shift is the effect that at least this share of them reach.
MIN_DEVIATION = 0.012  # Even a dedicated host moves a whole run by about this much.
SUSPECT_Z, REGRESSION_Z = 2.8, 5.0  # In standard deviations of trunk's shifts, whose tail is heavier than normal.
BEYOND_LARGEST = 1.25  # A regression must also be this many times the largest shift on trunk.
HIDING_Z = 2.2  # How fast a host is allowed to have been, when asking what it may hide.

SIGNATURE_SERIES = 200  # More add cost, and little knowledge of a host.
SIGNATURE_RIDGE = 3.0  # Keeps a few dozen runs from being fitted exactly.
SIGNATURE_LIMIT = 4.0  # In a series' scales, so that one outlier does not make a signature.
MIN_SIGNATURE_RUNS = 15  # Fewer show each kind of host too seldom.


@dataclass(frozen=True)
class RunShift:
    """Sizes are counted from trunk's usual shift."""

    size: float
    suspect_above: float
    regression_above: float
    hidden: float  # How much more the code's share may be than `size`, if the host was a fast one.

    @classmethod
    def among(cls, size: float, shifts: Floats) -> Self:
        """The head's shift, given those of trunk's runs."""
        shifts = shifts[~np.isnan(shifts)]
        usual = float(np.median(shifts))
        # Rare fast hosts say nothing about how slow a host can be, nor slow ones about how fast.
        slow, fast = np.maximum(shifts - usual, 0), np.maximum(usual - shifts, 0)
        above, below = (
            float(np.hypot(np.sqrt(2 * np.sum(side**2) / max(1, len(side) - 3)), MIN_DEVIATION))
            for side in (slow, fast)
        )
        far = max(REGRESSION_Z * above, BEYOND_LARGEST * float(slow.max()))
        return cls(size - usual, SUSPECT_Z * above, far, min(HIDING_Z * below, float(fast.max()) + below / 2))

    @classmethod
    def of_quiet_series(cls, effects: Floats, deviations: Floats) -> Self:
        """The shift in the series that hosts disturb least. A change slows them as much as the others."""
        quiet = _quietest(deviations)
        shifts = nanstats.quantile(nanstats.columns(deviations, quiet), 1 - SHIFT_SHARE, axis=1)
        return cls.among(float(nanstats.quantile(effects[quiet], 1 - SHIFT_SHARE)), shifts)

    @classmethod
    def beyond_signature(cls, effects: Floats, deviations: Floats) -> Self | None:
        """The run's median, less what its signature predicts; None if trunk has too few runs to learn that from.

        A host speeds some series more than others. That *signature*, the run less its median, is the same whether or
        not the code slowed them all, so it gives away a fast host that a slowdown has cancelled.
        """
        step = -(-len(effects) // SIGNATURE_SERIES)
        runs = np.vstack([deviations[:, ::step], effects[::step]])
        runs = runs[np.append(nanstats.count(runs[:-1], axis=1) > runs.shape[1] / 2, True)]
        if len(runs) <= MIN_SIGNATURE_RUNS:
            return None
        medians = nanstats.median(runs, axis=1)
        signatures = nanstats.as_zeros(runs - medians[:, None])
        scale = np.hypot(1.25 * np.abs(signatures[:-1]).mean(axis=0), MIN_DEVIATION)
        signatures = np.clip(signatures / scale, -SIGNATURE_LIMIT, SIGNATURE_LIMIT)
        # Ridge regression, with each run's error as if it had been left out. The constant stands for an intercept.
        kernel = signatures @ signatures.T / np.sqrt(runs.shape[1]) + 1
        inverse = np.linalg.inv(kernel[:-1, :-1] + SIGNATURE_RIDGE * np.eye(len(runs) - 1))
        weights = inverse @ medians[:-1]
        return cls.among(float(medians[-1] - kernel[-1, :-1] @ weights), weights / inverse.diagonal())


def _quietest(deviations: Floats) -> Indices:
    filled = nanstats.as_zeros(deviations)
    variances = np.einsum("rs,rs->s", filled, filled) / nanstats.count(deviations)
    return np.argsort(variances)[: max(MIN_QUIET_SERIES, round(QUIET_SHARE * deviations.shape[1]))]
