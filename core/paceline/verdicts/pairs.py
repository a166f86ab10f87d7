"""What each pair of processes measured, and the change that the pairs of one series come to."""

import math
import statistics
from collections.abc import Sequence
from functools import cached_property

from paceline.stats.paired import PairedTest, trim_count
from paceline.units import Better
from paceline.wire import LARGEST_SAMPLE, Result

Pair = tuple[float, float]  # The base's value and the head's.


def pairs_of(results: Sequence[Result]) -> list[Pair]:
    """The typical call's cost in each pair of processes."""
    return sorted(pair for result in results for pair in _typical(result))


def means_of(results: Sequence[Result]) -> list[tuple[Pair, Pair]]:
    """The typical cost and the mean one, in each pair of processes that recorded both."""
    found = []
    for result in results:
        if result.means and result.baseline and result.baseline.means:
            heads, bases = result.by_process(), result.baseline.by_process()
            base_means = dict(zip(bases, result.baseline.means, strict=True))
            found += [
                (_of_turns(bases[pair], heads[pair]), (base_means[pair], mean))
                for pair, mean in zip(heads, result.means, strict=True)
                if pair in bases
            ]
    return [(typical, mean) for typical, mean in found if min(*typical, *mean) > 0]


def _typical(result: Result) -> list[Pair]:
    heads, bases = result.by_process(), result.baseline.by_process() if result.baseline else {}
    if both := [_of_turns(bases[pair], heads[pair]) for pair in heads if pair in bases]:
        return both
    base, head = result.baseline.value if result.baseline else None, result.value
    return [] if base is None or head is None else [(base, head)]


def _of_turns(bases: Sequence[float], heads: Sequence[float]) -> Pair:
    """Samples at equal positions were taken one after the other, so a burst that slowed both leaves their ratio."""
    base = statistics.median(bases)
    if len(bases) != len(heads) or len(set(bases)) == 1 or min(*bases, *heads) <= 0:
        return base, statistics.median(heads)
    effect = statistics.median(math.log(h) - math.log(b) for b, h in zip(bases, heads, strict=True))
    return base, math.exp(min(math.log(base) + effect, math.log(LARGEST_SAMPLE)))


class PairedEffect:
    """Effect sizes are log ratios, or differences over the base where a value is not positive. Larger is worse."""

    def __init__(self, pairs: Sequence[Pair], better: Better) -> None:
        bases, heads = zip(*pairs, strict=True)
        self._logarithmic = min(*bases, *heads) > 0
        self._sign = 1 if better == "lower" else -1
        scale = abs(statistics.fmean(bases)) or max(map(abs, bases + heads)) or 1
        self.effects: list[float] = [
            self._sign * (math.log(h) - math.log(b) if self._logarithmic else (h - b) / scale) for b, h in pairs
        ]
        cut = trim_count(len(pairs))
        kept = sorted(zip(self.effects, bases, heads, strict=True))[cut : len(pairs) - cut]
        effects, *sides = zip(*kept, strict=True)
        average = statistics.geometric_mean if self._logarithmic else statistics.fmean
        self.base, self.head = (float(side[0] if len(set(side)) == 1 else average(side)) for side in sides)
        self.effect = statistics.fmean(effects)

    @cached_property
    def test(self) -> PairedTest:
        return PairedTest.of(self.effects)

    def fraction(self, effect: float) -> float:
        """An effect size as the fraction by which the value moves."""
        return math.expm1(min(self._sign * effect, 100)) if self._logarithmic else self._sign * effect

    def worse_by(self, effect: float) -> float:
        """That fraction, signed so that larger is worse."""
        return self._sign * self.fraction(effect)
