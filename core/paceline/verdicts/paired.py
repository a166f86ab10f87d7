"""Verdicts for results whose two sides were measured in turn. The host is the same for both, so no history is used."""

import math
import statistics
from collections.abc import Sequence

from paceline.evidence import Series
from paceline.stats.paired import PairedTest, trim_count
from paceline.units import format_percent
from paceline.verdicts.finding import Finding, describe
from paceline.wire import LARGEST_SAMPLE, Result

FEWEST_TO_CLEAR = 4  # Pairs. Fewer agree by luck too often.
_LEAST_LEEWAY = 0.01


def judge_paired(series: Series, results: Sequence[Result], floor: float, rows: int) -> Finding:
    """Pools the pairs of all `results`. `rows` is how many rows share the false-alarm budget."""
    finding = _failure(results) or _measured(series, results, floor, rows)
    finding.paired = True
    return finding


def is_settled(result: Result, floor: float, rows: int) -> bool:
    """The stopping rule: go on while the verdict is a suspect, or may yet turn into an improvement."""
    series = Series(result.identity, result.unit, result.direction, result.counts_exactly)
    finding = judge_paired(series, [result], floor, rows)
    if finding.verdict == "unchanged" and finding.interval and abs(finding.change or 0) > floor + 1e-12:
        return finding.interval[0] <= 0 <= finding.interval[1]
    return finding.verdict != "suspect"


def _failure(results: Sequence[Result]) -> Finding | None:
    failed = [result for result in results if result.error]
    if not failed:
        return None
    if new := [result for result in failed if result.baseline and result.baseline.samples]:
        base = statistics.median(
            value for result in new if result.baseline and (value := result.baseline.value) is not None
        )
        return Finding("failure", "Fails here, and ran at the base on the same host", base=base, error=new[0].error)
    return Finding("trunk", "Fails at the base too", error=failed[0].error)


def pairs_of(results: Sequence[Result]) -> list[tuple[float, float]]:
    """The base's and the head's value in each pair of processes."""
    pairs = []
    for result in results:
        heads, bases = result.by_process(), result.baseline.by_process() if result.baseline else {}
        both = [_pair(bases[pair], heads[pair]) for pair in heads if pair in bases]
        base, head = result.baseline.value if result.baseline else None, result.value
        pairs += both or ([] if base is None or head is None else [(base, head)])
    return sorted(pairs)


def _pair(bases: Sequence[float], heads: Sequence[float]) -> tuple[float, float]:
    """Samples at equal positions were taken one after the other, so a burst that slowed both leaves their ratio."""
    base = statistics.median(bases)
    if len(bases) != len(heads) or len(set(bases)) == 1 or min(*bases, *heads) <= 0:
        return base, statistics.median(heads)
    rise = statistics.median(math.log(h) - math.log(b) for b, h in zip(bases, heads, strict=True))
    return base, math.exp(min(math.log(base) + rise, math.log(LARGEST_SAMPLE)))


def _measured(series: Series, results: Sequence[Result], floor: float, rows: int) -> Finding:
    pairs = pairs_of(results)
    if not pairs:
        head = statistics.median(value for result in results if (value := result.value) is not None)
        return Finding("added", "Runs here, and not at the base", head=head)
    bases, heads = zip(*pairs, strict=True)
    logarithmic = min(*bases, *heads) > 0
    sign = 1 if series.better == "lower" else -1
    size = abs(statistics.fmean(bases)) or max(map(abs, bases + heads)) or 1
    rises = [sign * (math.log(h) - math.log(b) if logarithmic else (h - b) / size) for b, h in pairs]
    cut = trim_count(len(pairs))
    kept = sorted(zip(rises, bases, heads, strict=True))[cut : len(pairs) - cut]
    kept_rises, kept_bases, kept_heads = zip(*kept, strict=True)
    average = statistics.geometric_mean if logarithmic else statistics.fmean
    base, head = (side[0] if len(set(side)) == 1 else average(side) for side in (kept_bases, kept_heads))

    def fraction(rise: float) -> float:
        return math.expm1(min(sign * rise, 100)) if logarithmic else sign * rise

    rise = statistics.fmean(kept_rises)
    matters = abs(fraction(rise)) > floor + 1e-12
    finding = Finding("unchanged", "", base, head)
    moved = "Unchanged" if base == head else describe(series, fraction(rise)) if base else "Moved from zero"
    if series.exact and len(set(pairs)) == 1:
        proof = margin = 0.0
        finding.reason = f"{moved}; this metric is exact"
    elif len(pairs) == 1:
        return Finding("suspect", f"{moved} in a single pair of processes, which cannot settle it", base, head)
    else:
        test = PairedTest.of(rises)
        proof, margin = test.threshold(rows), test.critical_effect(0.025)
        finding.reason = f"{moved} in {test.pairs} pairs of processes, give or take {format_percent(margin)}"
    if base:
        low, high = sorted(math.copysign(1, base) * fraction(end) for end in (rise - margin, rise + margin))
        finding.interval = (low, high)
        finding.detectable = max(floor, abs(fraction(proof)))
    # No number of pairs tells a change just under the floor from one just over it, so clearing has some leeway.
    cleared = sign * fraction(rise + margin) < floor + max(floor / 2, _LEAST_LEEWAY)
    if matters and abs(rise) > proof:
        finding.verdict = "regression" if rise > 0 else "improvement"
    elif (matters and rise > 0) or not cleared or (margin and len(pairs) < FEWEST_TO_CLEAR):
        finding.verdict = "suspect"
        finding.reason += ", which neither proves a regression nor rules one out"
    return finding
