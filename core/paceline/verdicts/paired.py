"""Verdicts for results whose two sides were measured in turn. The host is the same for both, so no history is used."""

import math
import statistics
from collections.abc import Sequence

from paceline.comparison import Row
from paceline.evidence import Series
from paceline.stats.paired import PairedTest, trim_count
from paceline.units import format_percent
from paceline.verdicts.rows import describe_change, new_row
from paceline.wire import LARGEST_SAMPLE, Result

MIN_PAIRS_TO_CLEAR = 4  # Pairs. Fewer agree by luck too often.
_MIN_LEEWAY = 0.01


def judge_paired(series: Series, results: Sequence[Result], floor: float, rows: int) -> Row:
    """The series' row, from the pooled pairs of all `results`. `rows` share the family-wise false-positive rate."""
    # A run in which the base failed says nothing against one in which it ran.
    results = [result for result in results if result.baseline and result.baseline.samples] or results
    ran, failed = ([result for result in results if bool(result.error) == fails] for fails in (False, True))
    row = _measured(series, ran, floor, rows) if len(ran) >= len(failed) else _failure(series, failed)
    if failed and row.base is not None and row.verdict not in ("failure", "regression"):
        row.verdict, row.error = "suspect", failed[0].error
        row.reason = f"Failed in {len(failed)} of {len(results)} runs here, and not at the base"
    row.paired = True
    return row


def is_settled(result: Result, floor: float, rows: int) -> bool:
    """Whether measuring may stop: not while the verdict is a suspect, or may yet turn into an improvement."""
    series = Series(result.identity, result.unit, result.direction, result.counts_exactly)
    row = judge_paired(series, [result], floor, rows)
    if row.verdict == "unchanged" and row.interval and abs(row.change or 0) > floor + 1e-12:
        return row.interval[0] <= 0 <= row.interval[1]
    return row.verdict != "suspect"


def _failure(series: Series, failed: Sequence[Result]) -> Row:
    """The row of a series that failed at the head."""
    if bases := [value for result in failed if result.baseline and (value := result.baseline.value) is not None]:
        row = new_row(series, "failure", "Fails here, and ran at the base on the same host", statistics.median(bases))
    else:
        row = new_row(series, "trunk", "Fails at the base too")
    row.error = failed[0].error
    return row


def pairs_of(results: Sequence[Result]) -> list[tuple[float, float]]:
    """The base's and the head's value in each pair of processes."""
    pairs = []
    for result in results:
        heads, bases = result.by_process(), result.baseline.by_process() if result.baseline else {}
        both = [_pair(bases[pair], heads[pair]) for pair in heads if pair in bases]
        base, head = result.baseline.value if result.baseline else None, result.value
        if both:
            pairs += both
        elif base is not None and head is not None:
            pairs.append((base, head))
    return sorted(pairs)


def _pair(bases: Sequence[float], heads: Sequence[float]) -> tuple[float, float]:
    """The base's and the head's value in one pair of processes.

    Samples at equal positions were taken one after the other, so a burst that slowed both leaves their ratio.
    """
    base = statistics.median(bases)
    if len(bases) != len(heads) or len(set(bases)) == 1 or min(*bases, *heads) <= 0:
        return base, statistics.median(heads)
    effect = statistics.median(math.log(h) - math.log(b) for b, h in zip(bases, heads, strict=True))
    return base, math.exp(min(math.log(base) + effect, math.log(LARGEST_SAMPLE)))


def _measured(series: Series, results: Sequence[Result], floor: float, rows: int) -> Row:
    """The row of a series that ran at the head."""
    pairs = pairs_of(results)
    if not pairs:
        head = statistics.median(value for result in results if (value := result.value) is not None)
        return new_row(series, "added", "Runs here, and not at the base", head=head)
    bases, heads = zip(*pairs, strict=True)
    logarithmic = min(*bases, *heads) > 0
    sign = 1 if series.better == "lower" else -1
    scale = abs(statistics.fmean(bases)) or max(map(abs, bases + heads)) or 1
    effects = [sign * (math.log(h) - math.log(b) if logarithmic else (h - b) / scale) for b, h in pairs]
    cut = trim_count(len(pairs))
    kept = sorted(zip(effects, bases, heads, strict=True))[cut : len(pairs) - cut]
    kept_effects, kept_bases, kept_heads = zip(*kept, strict=True)
    average = statistics.geometric_mean if logarithmic else statistics.fmean
    base, head = (side[0] if len(set(side)) == 1 else average(side) for side in (kept_bases, kept_heads))

    def fraction(effect: float) -> float:
        return math.expm1(min(sign * effect, 100)) if logarithmic else sign * effect

    effect = statistics.fmean(kept_effects)
    exceeds_floor = abs(fraction(effect)) > floor + 1e-12
    row = new_row(series, "unchanged", "", base, head)
    moved = "Unchanged"
    if base != head:
        moved = describe_change(series, fraction(effect)) if base else "Moved from zero"
    if series.exact and len(set(pairs)) == 1:
        threshold = margin = 0.0
        row.reason = f"{moved}; this metric is exact"
    elif len(pairs) == 1:
        return new_row(series, "suspect", f"{moved} in a single pair of processes, which cannot settle it", base, head)
    else:
        test = PairedTest.of(effects)
        threshold, margin = test.threshold(rows), test.margin()
        row.reason = f"{moved} in {test.pairs} pairs of processes, give or take {format_percent(margin)}"
    if base:
        low, high = sorted(math.copysign(1, base) * fraction(end) for end in (effect - margin, effect + margin))
        row.interval = (low, high)
        row.detectable = max(floor, abs(fraction(threshold)))
    # No number of pairs tells a change just under the floor from one just over it, so clearing has some leeway.
    cleared = sign * fraction(effect + margin) < floor + max(floor / 2, _MIN_LEEWAY)
    if exceeds_floor and abs(effect) > threshold:
        row.verdict = "regression" if effect > 0 else "improvement"
    elif (exceeds_floor and effect > 0) or not cleared or (margin and len(pairs) < MIN_PAIRS_TO_CLEAR):
        row.verdict = "suspect"
        row.reason += ", which neither confirms a regression nor rules one out"
    return row
