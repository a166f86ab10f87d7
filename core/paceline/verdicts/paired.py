"""Verdicts for results whose two sides were measured in turn. The host is the same for both, so no history is used."""

import math
import statistics
from collections.abc import Sequence

from paceline.comparison import Verdict
from paceline.evidence import Series
from paceline.stats.paired import PairedTest
from paceline.units import format_percent
from paceline.verdicts.finding import Finding, describe
from paceline.wire import Result

DOUBT = 0.1  # The one-sided p-value under which a move above the floor is a suspect.
ONE_PAIR_DOUBT = 0.05  # Two processes of the same code often differ by a few percent.


def judge_paired(series: Series, results: Sequence[Result], floor: float, rows: int) -> Finding:
    """Pools the pairs of all `results`. `rows` is how many rows share the false-alarm budget."""
    finding = _failure(results) or _measured(series, results, floor, rows)
    finding.paired = True
    return finding


def is_settled(result: Result, floor: float, rows: int) -> bool:
    """Whether measuring may stop."""
    series = Series(result.identity, result.unit, result.direction, result.counts_exactly)
    return len(result.by_process()) >= 5 and judge_paired(series, [result], floor, rows).verdict != "suspect"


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
    """The base's and the head's median in each pair of processes."""
    pairs = []
    for result in results:
        heads, bases = result.by_process(), result.baseline.by_process() if result.baseline else {}
        both = [(statistics.median(bases[pair]), statistics.median(heads[pair])) for pair in heads if pair in bases]
        base, head = result.baseline.value if result.baseline else None, result.value
        pairs += both or ([] if base is None or head is None else [(base, head)])
    return sorted(pairs)


def _measured(series: Series, results: Sequence[Result], floor: float, rows: int) -> Finding:
    pairs = pairs_of(results)
    if not pairs:
        head = statistics.median(value for result in results if (value := result.value) is not None)
        return Finding("added", "Runs here, and not at the base", head=head)
    bases, heads = zip(*pairs, strict=True)
    logarithmic = min(*bases, *heads) > 0
    average = statistics.geometric_mean if logarithmic else statistics.fmean
    base, head = (side[0] if len(set(side)) == 1 else average(side) for side in (bases, heads))
    sign = 1 if series.better == "lower" else -1
    size = abs(base) or max(map(abs, bases + heads)) or 1
    rises = [sign * (math.log(h) - math.log(b) if logarithmic else (h - b) / size) for b, h in pairs]

    def fraction(rise: float) -> float:
        return math.expm1(min(sign * rise, 100)) if logarithmic else sign * rise

    rise = statistics.fmean(rises)
    matters = abs(fraction(rise)) > floor + 1e-12
    finding = Finding("unchanged", "", base, head)
    moved = "Unchanged" if base == head else describe(series, fraction(rise)) if base else "Moved from zero"
    if series.exact and len(set(pairs)) == 1:
        proof = doubt = margin = 0.0
        finding.reason = f"{moved}; this metric is exact"
    elif len(pairs) == 1:
        finding.verdict = "suspect" if matters and rise > ONE_PAIR_DOUBT else "unchanged"
        finding.reason = f"{moved} in a single pair of processes, which cannot settle it"
        return finding
    else:
        test = PairedTest.of(rises)
        proof, doubt, margin = test.proof(rows), test.bound(DOUBT), test.bound(0.025)
        finding.reason = f"{moved} in {test.pairs} pairs of processes, give or take {format_percent(margin)}"
    if base:
        low, high = sorted(math.copysign(1, base) * fraction(end) for end in (rise - margin, rise + margin))
        finding.interval = (low, high)
        finding.detectable = max(floor, abs(fraction(proof)))
    if matters:
        finding.verdict = _verdict(rise, proof, doubt)
    return finding


def _verdict(rise: float, proof: float, doubt: float) -> Verdict:
    if abs(rise) > proof:
        return "regression" if rise > 0 else "improvement"
    return "suspect" if rise > doubt else "unchanged"
