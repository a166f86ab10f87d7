"""The overall change of a suite between two commits: the geometric mean of its series, with a 95% interval.

It is the lasting changes between the two, plus whatever shift the runs around them still show once those are taken out.
Series move together with the host, so that shift is read from one *index*, each run's mean over its series, and the
interval from how the index varies along the history. More series do not narrow it; more runs do.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from paceline.stats import nanstats
from paceline.stats.host_model import common_shift
from paceline.stats.nanstats import MAD_TO_DEVIATION, Flags, Floats
from paceline.stats.steps import Change, find_changes
from paceline.stats.steps.change import PLACE_TOLERANCE

CONTEXT = 50  # The commits on either side of each end that noise is learned from. No others need be given.
MIN_COMMITS = 8  # Fewer say too little about noise, of which an exact series has none.
RADIUS = 5  # The level at an end is read from its own commit, and up to this many on either side.
OUTLIER_LIMIT = 4.0  # In a series' own deviations, beyond what its whole run does.
UNSETTLED_Z = 2.5  # Last runs that are this far off may be a step that has too few runs yet to be found.
PLACED = 0.9  # A step of less confidence may lie on the other side of an end that it is close to.
# A change is put down to lasting changes when they make up these shares of its interval's near end, and of itself.
# The near end alone would ask nothing of an interval that only just leaves out zero.
EXPLAINED_OF_END, EXPLAINED_OF_SIZE = 1 / 2, 1 / 3

Direction = Literal["higher", "lower", "unclear"]


class Move(NamedTuple):
    """A lasting change of one series. Its rows may have fractions, for commits that were not measured."""

    column: int
    previous: float
    at: float
    ratio: float  # After over before.
    is_drift: bool = False
    confidence: float = 1.0
    counts: bool = True  # Otherwise it is left out of the result, as one that came of editing the benchmark is.

    @classmethod
    def of(cls, change: Change) -> Self:
        ratio = change.after / change.before if change.before else math.nan
        return cls(change.column, change.previous, change.at, ratio, change.kind == "drift", change.confidence)

    def done_at(self, row: float) -> float:
        """The share of it that has happened at this row."""
        return float(self.done_by(row)) if self.is_drift else float(row >= self.at)

    def done_by(self, rows: ArrayLike) -> Floats:
        """The share of it that has happened at each of these rows."""
        if self.is_drift:
            return np.asarray(np.interp(np.asarray(rows, float), [self.previous, self.at], [0, 1]))
        return (np.asarray(rows) >= self.at).astype(float)

    def straddles(self, row: float) -> bool:
        """Whether it may lie, or partly lies, on either side of this row."""
        slack = 0 if self.is_drift or self.confidence >= PLACED else PLACE_TOLERANCE
        return self.previous - slack < row < self.at + slack


@dataclass(frozen=True)
class OverallChange:
    """Sizes are log ratios of the head to the base."""

    size: float
    low: float
    high: float
    lasting: float  # The part of `size` that lasting changes make up.
    series_count: int

    @property
    def change(self) -> float:
        return math.expm1(self.size)

    @property
    def interval(self) -> tuple[float, float]:
        return math.expm1(self.low), math.expm1(self.high)

    @property
    def direction(self) -> Direction:
        """A fleet of hosts drifts too, so an interval that leaves out zero is not enough without lasting changes."""
        return "higher" if self._is_higher else "lower" if (-self)._is_higher else "unclear"

    @property
    def _is_higher(self) -> bool:
        return self.low > 0 and self.lasting >= max(EXPLAINED_OF_END * self.low, EXPLAINED_OF_SIZE * self.size)

    def __neg__(self) -> "OverallChange":
        """From the head to the base."""
        return OverallChange(-self.size, -self.high, -self.low, -self.lasting, self.series_count)

    def __add__(self, other: "OverallChange") -> "OverallChange":
        """One after the other, with independent errors."""
        size = self.size + other.size
        low = size - math.hypot(self.size - self.low, other.size - other.low)
        high = size + math.hypot(self.high - self.size, other.high - other.size)
        return OverallChange(size, low, high, self.lasting + other.lasting, min(self.series_count, other.series_count))


def overall_change(
    values: Floats,
    base: float,
    head: float,
    moves: Sequence[Move] | None = None,
    *,
    signs: ArrayLike = 1.0,
    exact: ArrayLike = False,
    rows: ArrayLike | None = None,
) -> OverallChange | None:
    """The change from row `base` to the later row `head`; None where the history is too thin to tell.

    `values` is commits by series, as `find_changes` takes it, which finds the `moves` unless they are given. An end
    with a fraction is a commit after that row which was not measured. `signs` is −1 for a series that counts inverted,
    as a rate among times. `rows` numbers the rows, if some of the history is left out. Only series that are positive,
    and were measured near both ends, take part.
    """
    values = np.asarray(values, np.float64)
    numbers = np.arange(len(values), dtype=float) if rows is None else np.asarray(rows, float)
    moves = list(map(Move.of, find_changes(values, exact=exact))) if moves is None else moves
    signs = np.broadcast_to(np.asarray(signs, float), values.shape[1])
    windows = _windows(numbers, math.floor(base), math.floor(head))
    used = np.asarray(~(values <= 0).any(axis=0))
    used[[move.column for move in moves if not 0 < move.ratio < math.inf]] = False
    for window in windows:
        used &= nanstats.count(values[window]) > 0
    if not used.any():
        return None
    count = int(used.sum())
    sized = [(move, signs[move.column] * math.log(move.ratio)) for move in moves if used[move.column]]
    rest = signs * np.log(np.where(used, values, np.nan))
    for move, size in sized:
        rest[:, move.column] -= size * move.done_by(numbers)
    counted = [(move, size / count) for move, size in sized if move.counts]
    lasting = sum(size * (move.done_at(head) - move.done_at(base)) for move, size in counted)
    doubts = _misplaced(counted, base, head)
    repeats = used & np.asarray(exact, bool)
    lasting += float(np.sum(_own(rest[:, repeats], numbers, head) - _own(rest[:, repeats], numbers, base))) / count
    shift = margin = 0.0
    if (noisy := used & ~repeats).any():
        measured = ~np.isnan(rest[:, noisy]).all(axis=1)
        if measured.sum() < MIN_COMMITS:
            return None
        rest = rest[measured][:, noisy] - nanstats.median(rest[:, noisy])
        before, after = (window[measured] for window in windows)
        steady, weight = _without_outliers(rest), int(noisy.sum()) / count
        level = float(np.mean(nanstats.mean(steady[after])))
        shift = weight * (level - float(np.mean(nanstats.mean(steady[before]))))
        margin = weight * _margin(nanstats.mean(steady.T), before, after)
        if head - base >= 1:
            doubts += _unsettled(weight * nanstats.mean(rest.T), numbers[measured], head, weight * level)
    size, gains, losses = lasting + shift, [max(0, each) for each in doubts], [min(0, each) for each in doubts]
    return OverallChange(size, size - margin + sum(losses), size + margin + sum(gains), lasting, count)


def _windows(numbers: Floats, base: int, head: int) -> tuple[Flags, Flags]:
    """The rows that each end's level is read from. They share none, unless the ends are one."""
    inward = min(RADIUS, max(0, head - base - 1) // 2)
    if base == head:
        return numbers == base, numbers == head
    return (numbers >= base - RADIUS) & (numbers <= base + inward), (numbers >= head - inward) & (
        numbers <= head + RADIUS
    )


def _own(rest: Floats, numbers: Floats, end: float) -> Floats:
    """Each series' last value up to this end, or else its first."""
    last = nanstats.packed(np.vstack([nanstats.packed(rest[::-1])[-1], rest[numbers <= end]]))
    return np.asarray(last[-1])


def _without_outliers(rest: Floats) -> Floats:
    """One series' outlier is pulled in. A whole run's is left, since that is what hosts do."""
    shared = common_shift(rest)
    own = rest - shared
    limit, level = OUTLIER_LIMIT * MAD_TO_DEVIATION * nanstats.median(np.abs(own)), nanstats.running_median(own, 2)
    return np.asarray(shared + level + np.clip(own - level, -limit, limit))


def _margin(index: Floats, before: Flags, after: Flags) -> float:
    """Half the width of the interval of the index's mean `after`, less its mean `before`."""
    if (before & after).any():
        return 0.0
    length = len(index)
    variance, freedom = float(np.var(index, ddof=1)), length - 1.0
    # Hosts come in spells, and then a mean of neighbouring runs varies more than their number suggests.
    width = min(2 * RADIUS + 1, length // 4)
    if width > 1:
        means = np.convolve(index - index.mean(), np.full(width, 1 / width), "valid")
        variance = max(variance, width * float(np.mean(means**2)) * length / (length - width))
        freedom = 1.5 * (length / width - 1)
    return float(special.stdtrit(freedom, 0.975)) * math.sqrt(variance * (1 / before.sum() + 1 / after.sum()))


def _misplaced(counted: Sequence[tuple[Move, float]], base: float, head: float) -> list[float]:
    """What the change would gain from each step at an end, if that lay on its other side."""
    return [
        sign * size * (1 - 2 * move.done_at(end))
        for move, size in counted
        for end, sign in ((base, -1), (head, 1))
        if not move.is_drift and move.straddles(end)
    ]


def _unsettled(index: Floats, numbers: Floats, head: float, level: float) -> list[float]:
    """What it would gain if the last few runs, being far off, began a step; and if they were outliers."""
    start = max(0, int((numbers <= head).sum()) - 1)
    last, earlier = index[start:], index[: max(0, start - 1)]
    if len(last) > RADIUS or len(earlier) < 2:
        return []
    own, usual = float(np.median(last)), float(np.median(earlier[-2 * RADIUS :]))
    return [own - level, usual - level] if abs(own - usual) > UNSETTLED_Z * float(np.std(earlier, ddof=1)) else []
