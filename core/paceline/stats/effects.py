"""Effect sizes, the scale on which they are measured, and what testing them gives.

A *cost* is a value on a scale where larger is worse and 0.01 is about 1%, whatever its unit and direction. An *effect*
is a difference of costs, which for positive values is a log ratio.
"""

from dataclasses import dataclass, fields
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from paceline.stats import nanstats
from paceline.stats.nanstats import Flags, Floats, Indices

LARGEST_COST, NEARLY_ZERO = 1e9, 1e-9  # Ratios are clipped to these, so that sums and logarithms stay finite.
LARGE_EFFECT = 1.4  # 4 times: beyond what hosts and nearly all outliers do, whatever a series' tail.


@dataclass(frozen=True)
class CostScale:
    """Turns values into costs: logarithms for positive series, plain ratios for those with zeros or negative values."""

    sign: Floats  # 1 where lower is better, else -1.
    reference: Floats  # A positive value of each series' own size.
    logarithmic: Flags

    @classmethod
    def fit(cls, history: Floats, base: Floats, head: Floats, lower_is_better: Flags) -> Self:
        """The scale for these values. `history` and `head` are runs by series; `base` has a value for each series."""
        reference = np.abs(base)
        for fallback in (history, head):
            zero = ~(reference > 0)
            reference[zero] = nanstats.mean(np.abs(fallback[:, zero]))
        # A rate that fell to zero stays logarithmic, so that it is never milder than one that fell to nearly zero.
        plain = (base <= 0) | (history <= 0).any(axis=0) | (head < 0).any(axis=0)
        plain |= lower_is_better & (head == 0).any(axis=0)
        return cls(np.where(lower_is_better, 1.0, -1.0), np.where(reference > 0, reference, 1), ~plain)

    def of(self, values: Floats) -> Floats:
        """`values` as costs."""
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

    def change(self, effects: Floats) -> Floats:
        """Effects as signed fractions of the base's size."""
        return np.where(self.logarithmic, np.expm1(np.minimum(self.sign * effects, 100)), self.sign * effects)


class Floors(NamedTuple):
    """The smallest effects that the project cares about, each way, as positive costs."""

    worse: Floats
    better: Floats

    def at(self, columns: Flags | Indices) -> "Floors":
        return Floors(self.worse[columns], self.better[columns])


class VerdictCode(IntEnum):
    """The verdicts that a test can give, as numbers that fit an array and rise with severity."""

    IMPROVEMENT = -1
    UNCHANGED = 0
    FLAKY = 1
    SUSPECT = 2
    REGRESSION = 3


class Rule(IntEnum):
    """The rule that gave a verdict, which its reason then explains."""

    Z_SCORE = 0  # The effect against the series' noise on trunk.
    RUN_SHIFT = 1  # The whole run moved, by more than hosts move it.
    BASE_OUTLIER = 2  # The head is worse only than the base's own run, which may be an outlier.
    SINGLE_RUN = 3  # One of the head's runs is significant, though their mean is not.
    PRIOR = 4  # The effect against what runs usually do in other projects.
    EXACT = 5  # The metric repeats exactly.
    KNOWN_LEVEL = 6  # The series jumps between levels on trunk, and the head is held to those.
    ONE_TICK = 7  # The move is the smallest that the series' numbers can show.
    BEYOND_RANGE = 8  # The head is far beyond all of trunk's runs, however much those differ.


@dataclass(frozen=True)
class Effects:
    """What testing gave, with one entry for each series, in costs."""

    size: Floats  # The estimate of what the change itself did.
    margin: Floats  # Half the width of its 95% confidence interval.
    worst: Floats  # The largest slowdown that cannot be ruled out, whatever was put down to the host or to flakiness.
    above_level: Floats  # The head less trunk's level, unless the base stands with it; NaN without a level.
    detectable: Floats  # The size that would be a regression; NaN when none could be.
    noise: Floats  # NaN when trunk has not shown it.
    verdict: Indices  # A `VerdictCode`.
    rule: Indices  # A `Rule`.

    @classmethod
    def blank(cls, series: int) -> Self:
        size, margin, worst, above_level, detectable, noise = np.full((6, series), np.nan)
        verdict, rule = np.zeros((2, series), np.intp)
        return cls(size, margin, worst, above_level, detectable, noise, verdict, rule)

    def put(self, columns: Flags | Indices, effects: "Effects") -> None:
        """Copy `effects` into these columns."""
        for field in fields(self):
            getattr(self, field.name)[columns] = getattr(effects, field.name)

    def escalate(self, verdict: VerdictCode, where: Flags, rule: Rule) -> Flags:
        """Give `verdict` to the series of `where` that have a milder one, and return which those were."""
        escalated: Flags = where & (self.verdict < verdict)
        self.verdict[escalated] = verdict
        self.rule[escalated] = rule
        return escalated
