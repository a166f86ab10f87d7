"""Values that a series keeps returning to on trunk, which a pull request may therefore show without having caused them.

Matrices are runs by series, oldest first, in costs (see `paceline.stats.effects`).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from paceline.stats import nanstats
from paceline.stats.nanstats import Flags, Floats, Indices

FLAKY_SPELLS = 2  # One spell is a mistake that was mended.
RECURRENCE_SHARE = 0.75  # A move on trunk of this share of an effect counts as the same effect,
RECURRENCE_LIMIT = 100.0  # up to this many times it.
VISIT_TOLERANCE = 0.25  # As a share of the distance between two levels, how near to one a series must come.

RECENT_RUNS = 40  # In which two levels are looked for.
MIN_CROSSINGS = 3
MIN_SEPARATION = 4.0  # Of two levels, in the standard deviations about them.


def spells(during: Flags, measured: Flags) -> Indices:
    """How many unbroken stretches of `during` each series has. Runs that did not measure it break none."""
    states = nanstats.packed(np.where(measured, during, np.float32("nan"))) == 1
    starts: Indices = np.count_nonzero(states[1:] & ~states[:-1], axis=0) + states[:1].sum(axis=0)
    return starts


def outlier_spells(size: Floats, residuals: Floats) -> Indices:
    """How often each series has left its level by about `size`, too briefly to move its running median."""
    return spells((residuals > RECURRENCE_SHARE * size) & (residuals < RECURRENCE_LIMIT * size), ~np.isnan(residuals))


def round_trips(home: Floats, away: Floats, levels: Floats) -> Indices:
    """How often each series' running median has gone from `home` to `away`, and come back."""
    tolerance = VISIT_TOLERANCE * np.abs(away - home)
    is_home, is_away = (np.abs(levels - place) < tolerance for place in (home, away))
    between = np.logical_or.accumulate(is_home) & (np.arange(len(levels))[:, None] < _last(is_home))
    return spells(is_away & between, is_home | is_away)


def _last(flags: Flags) -> Indices:
    rows: Indices = np.max(np.arange(len(flags))[:, None] * flags, axis=0, initial=0)
    return rows


@dataclass(frozen=True)
class TwoLevels:
    """The levels of series that jump between two. A median and one standard deviation describe those badly."""

    found: Flags
    lower: Floats
    upper: Floats
    noise: Floats  # About either level.

    @classmethod
    def of(cls, history: Floats) -> Self:
        """Each series' recent runs, parted at their widest gap."""
        values = nanstats.packed(history)[-RECENT_RUNS:]
        ordered = np.sort(values, axis=0)
        gaps = nanstats.as_zeros(np.diff(ordered, axis=0))
        edge = np.take_along_axis(ordered, gaps.argmax(axis=0)[None], axis=0)
        is_upper, is_lower = values > edge, values <= edge
        lower, upper = (nanstats.median(np.where(side, values, np.nan)) for side in (is_lower, is_upper))
        squares = (values - np.where(is_upper, upper, lower)) ** 2
        variance = np.fmax(nanstats.mean(squares), nanstats.mean(np.where(is_upper, squares, np.nan)))
        noise = np.sqrt(variance * (1 + 2 / nanstats.count(values)))
        crossings = np.count_nonzero((is_upper[1:] & is_lower[:-1]) | (is_lower[1:] & is_upper[:-1]), axis=0)
        found = (crossings >= MIN_CROSSINGS) & (upper - lower > MIN_SEPARATION * noise)
        return cls(found & (gaps.max(axis=0) > (upper - lower) / 3), lower, upper, noise)
