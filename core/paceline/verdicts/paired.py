"""Verdicts for results whose two sides were measured in turn. The host is the same for both, so no history is used.

A benchmark has a typical call, which is measured precisely, and a mean cost, which is what a caller pays. The first
stands for the second, unless the pairs show that the two moved differently.
"""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from paceline.change_text import ChangeText, format_size
from paceline.comparison import Row, Verdict
from paceline.evidence import Series
from paceline.stats.paired import TOTAL_SHARE, Family, PairedTest
from paceline.text import last_line, plural
from paceline.verdicts.pairs import Pair, PairedEffect, means_of, pairs_of
from paceline.verdicts.rows import describe_change, new_row
from paceline.wire import Result

MIN_PAIRS_TO_CLEAR = 4  # Fewer agree by luck too often.
MIN_PAIRS_TO_STOP = 3  # For a regression. Two processes of a benchmark with two speeds can both draw the slow one.
BRIEF_PAIRS, BRIEF_SLOWDOWN = 2, 0.04  # An untouched row is cleared by so many pairs, if it moved no more than this.
MOST_BRIEF_PAIRS = 4
LARGE_SLOWDOWN = 0.1  # Beyond this it is a suspect, however wide its interval.
MIN_TAIL = 0.02  # The least by which the mean must part from the typical call, to be judged in its place.
MAX_UNSEEN_TOTAL = 0.1  # No row is cleared while its mean may be this much worse, and looks half of that.
NOT_AT_BASE = "The base has no such benchmark"  # A baseline's error, which tells a new failure from an old one.
_MIN_LEEWAY = 0.01
_ROUNDING = 1e-12


class _Costs(NamedTuple):
    typical: PairedEffect
    total: PairedEffect | None  # None without the means of two pairs.
    has_tail: bool  # Whether the two differ, so that the total is what is judged.

    @property
    def judged(self) -> PairedEffect:
        return self.total if self.total and self.has_tail else self.typical


def judge_paired(series: Series, results: Sequence[Result], floor: float, rows: int, untouched: int = 0) -> Row:
    """The series' row, from the pooled pairs of all `results`, among so many `rows`, of which some are `untouched`."""
    # A run in which the base failed says nothing against one in which it ran.
    results = [result for result in results if result.baseline and result.baseline.samples] or results
    ran, failed = ([result for result in results if bool(result.error) == fails] for fails in (False, True))
    family = Family(rows, untouched)
    if all(result.missing for result in results):
        return _missing(series, results[-1])
    row = _measured(series, ran, floor, family) if len(ran) >= len(failed) else _failure(series, failed)
    if failed and row.base is not None and row.verdict not in ("failure", "regression"):
        row.verdict, row.error = "suspect", failed[0].error
        row.reason = f"Failed in {len(failed)} of {len(results)} runs here, and not at the base"
    row.paired, row.touched = True, is_touched(results)
    if row.verdict == "regression" and (found := [one.causes for one in results if one.causes is not None]):
        row.profiled, row.causes = True, tuple(max(found, key=lambda causes: causes[0].share if causes else 0))
    return row


def is_touched(results: Sequence[Result]) -> bool | None:
    """True if any run saw the benchmark run changed code, and False only if all saw that it did not."""
    said = {result.touched for result in results}
    return True if True in said else False if said == {False} else None


def is_settled(result: Result, floor: float, rows: int, untouched: int = 0) -> bool:
    """Whether measuring may stop: not while the row is in doubt, or may yet turn into an improvement."""
    series = Series.of(result)
    row = judge_paired(series, [result], floor, rows, untouched)
    pairs = len(pairs_of([result]))
    if row.verdict in ("regression", "improvement"):
        return series.exact or pairs >= MIN_PAIRS_TO_STOP
    if row.verdict == "suspect" or row.unresolved:
        return False
    if row.verdict != "unchanged" or not row.interval:
        return row.verdict != "unchanged" or series.exact or not row.base
    size, may_be_noise = abs(row.change or 0), row.interval[0] <= 0 <= row.interval[1]
    if row.touched is False:
        return series.exact or _is_briefly_cleared(_costs([result], series), floor)
    return size <= floor + _ROUNDING or may_be_noise


def paired_effect(result: Result) -> float:
    """The effect size by which a result that has pairs would be judged."""
    return _costs([result], Series.of(result)).judged.effect


def paired_costs(result: Result) -> Pair:
    """The base's value and the head's, as its row would have them."""
    judged = _costs([result], Series.of(result)).judged
    return judged.base, judged.head


def is_regression(result: Result, floor: float, rows: int, untouched: int = 0) -> bool:
    return judge_paired(Series.of(result), [result], floor, rows, untouched).verdict == "regression"


def _missing(series: Series, result: Result) -> Row:
    row = new_row(series, "missing", last_line(result.error), result.baseline.value if result.baseline else None)
    row.paired = True
    return row


def _failure(series: Series, failed: Sequence[Result]) -> Row:
    """The row of a series that failed at the head."""
    if bases := [value for result in failed if result.baseline and (value := result.baseline.value) is not None]:
        row = new_row(series, "failure", "Fails here, and ran at the base on the same host", statistics.median(bases))
    elif all(result.baseline and result.baseline.error == NOT_AT_BASE for result in failed):
        row = new_row(series, "failure", "Is new here, and fails")
    else:
        row = new_row(series, "trunk", "Fails at the base too")
        row.unresolved = True
    row.error = failed[0].error
    return row


def _costs(results: Sequence[Result], series: Series) -> _Costs:
    typical, means = PairedEffect(pairs_of(results), series.better), means_of(results)
    if len(means) < min(2, len(typical.effects)):
        return _Costs(typical, None, False)
    beside, total = (PairedEffect(kind, series.better) for kind in zip(*means, strict=True))
    gaps = [whole - part for whole, part in zip(total.effects, beside.effects, strict=True)]
    if len(gaps) == 1:
        return _Costs(typical, total, abs(gaps[0]) > MAX_UNSEEN_TOTAL)
    gap = PairedTest.of(gaps)
    low, high = gap.interval()
    return _Costs(typical, total, abs(gap.effect) > MIN_TAIL and (low > 0 or high < 0))


def _measured(series: Series, results: Sequence[Result], floor: float, family: Family) -> Row:
    """The row of a series that ran at the head."""
    if not (pairs := pairs_of(results)):
        head = statistics.median(value for result in results if (value := result.value) is not None)
        return new_row(series, "added", "Runs here, and not at the base", head=head)
    costs, touched = _costs(results, series), is_touched(results)
    for_total = TOTAL_SHARE if costs.total else 0
    alphas = [family.alpha(touched) * share for share in (1 - for_total, for_total)]
    is_exact = series.exact and len(set(pairs)) == 1
    if costs.has_tail and _both_worse(costs, floor, *alphas):
        costs = costs._replace(has_tail=False)
    judged = costs.judged
    row = new_row(series, "unchanged", "", judged.base, judged.head)
    row.calls = sum(result.calls or 0 for result in results) or None
    if costs.has_tail:
        row.typical_change = costs.typical.fraction(costs.typical.effect)

    threshold, ends = math.inf, None
    if is_exact:
        threshold, ends = 0, (judged.effect, judged.effect)
    elif len(judged.effects) > 1:
        threshold, ends = judged.test.threshold(alphas[costs.has_tail]), judged.test.interval()
    if judged.base and ends:
        low, high = sorted(math.copysign(1, judged.base) * judged.fraction(end) for end in ends)
        row.interval = (low, high)
        row.detectable = max(floor, abs(judged.fraction(threshold)))

    row.reason = _evidence(series, row, judged, is_exact)
    if abs(judged.fraction(judged.effect)) > floor + _ROUNDING and abs(judged.effect) > threshold:
        row.verdict = "regression" if judged.effect > 0 else "improvement"
    elif is_exact:
        pass
    elif touched is False:
        row.verdict, row.unresolved = _after_brief_look(costs, floor), len(pairs) < BRIEF_PAIRS
        row.reason += "; it runs nothing that changed"
    elif not _is_cleared(costs, floor):
        row.verdict = "suspect" if judged.worse_by(judged.effect) > floor + _ROUNDING else "unchanged"
        row.unresolved = True
        row.reason += f"; measuring ended before it was settled: {_what_is_open(costs, floor, family.rows)}"
    return row


def _both_worse(costs: _Costs, floor: float, typical_alpha: float, total_alpha: float) -> bool:
    """Whether the typical call proves a slowdown that the noisier total bears out, and cannot prove by itself."""
    typical, total = costs.typical, costs.judged
    if len(total.effects) < 2 or total.effect > total.test.threshold(total_alpha):
        return False
    is_borne_out = total.effect > typical.effect or total.worse_by(total.test.interval()[0]) > floor
    is_beyond_floor = typical.worse_by(typical.effect) > floor + _ROUNDING
    return is_borne_out and is_beyond_floor and typical.effect > typical.test.threshold(typical_alpha)


def _is_cleared(costs: _Costs, floor: float) -> bool:
    judged = costs.judged
    if len(judged.effects) < MIN_PAIRS_TO_CLEAR or judged.worse_by(judged.effect) > floor + _ROUNDING:
        return False
    # No number of pairs tells a change just under the floor from one just over it, so clearing has some leeway.
    is_bounded = judged.worse_by(judged.test.interval()[1]) < floor + max(floor / 2, _MIN_LEEWAY)
    return is_bounded and not _may_hide_tail(costs, floor)


def _may_hide_tail(costs: _Costs, floor: float) -> bool:
    if not (total := costs.total):
        return False
    limit = max(MAX_UNSEEN_TOTAL, floor)
    reach = total.worse_by(total.test.interval()[1]) if len(total.effects) > 1 else math.inf
    return total.worse_by(total.effect) > max(limit / 2, floor) and reach > limit


def _is_briefly_cleared(costs: _Costs, floor: float) -> bool:
    """What seems to have moved, either way, gets a few more pairs; and beyond those only while it is a suspect."""
    judged = costs.judged
    if len(judged.effects) >= MOST_BRIEF_PAIRS:
        return _after_brief_look(costs, floor) == "unchanged"
    is_still = abs(judged.fraction(judged.effect)) <= max(floor, BRIEF_SLOWDOWN) and not _may_hide_tail(costs, floor)
    return len(judged.effects) >= BRIEF_PAIRS and is_still


def _after_brief_look(costs: _Costs, floor: float) -> Verdict:
    """Tracing can be wrong. But it takes more than noise to suspect a row that seems to run nothing that changed."""
    judged = costs.judged
    worse = judged.worse_by(judged.effect)
    is_likely = len(judged.effects) > 1 and judged.test.interval()[0] > 0
    return "suspect" if worse > max(floor, BRIEF_SLOWDOWN if is_likely else LARGE_SLOWDOWN) else "unchanged"


def _evidence(series: Series, row: Row, judged: PairedEffect, is_exact: bool) -> str:
    moved = "Unchanged"
    if judged.base != judged.head:
        moved = (
            describe_change(series, judged.base, judged.fraction(judged.effect)) if judged.base else "Moved from zero"
        )
        if series.identity.metric == "compile_time" and not (judged.base and judged.head):
            moved = "Compiled here and not at the base" if judged.head else "Compiled at the base and not here"
    if is_exact:
        return f"{moved}; this metric is exact"
    extent = f"{plural(len(judged.effects), 'pair')} of processes"
    extent += f" and {plural(row.calls, 'call')} a side" if row.calls else ""
    if row.typical_change is None:
        return f"{moved} in {extent}"
    typical = ChangeText(row.typical_change, row.unit, row.better).figure
    change = judged.fraction(judged.effect)
    how = "through the tail of slow calls" if (change - row.typical_change) * change > 0 else "counting its slow calls"
    return f"{moved} on average in {extent}, {how}: the typical call is at {typical}"


def _what_is_open(costs: _Costs, floor: float, rows: int) -> str:
    """Why the pairs do not settle the row, in words that agree with its interval."""
    judged = costs.judged
    if len(judged.effects) == 1:
        return "one pair can be luck"
    low, high = map(judged.worse_by, judged.test.interval())
    if low > 0 and judged.worse_by(judged.effect) > floor:
        return f"a slowdown is likely, but short of proof{f' among {rows:,} rows' * (rows > 1)}"
    if costs.total and not costs.has_tail and _may_hide_tail(costs, floor):
        return f"with its slowest calls, it was {format_size(costs.total.worse_by(costs.total.effect))} worse"
    if high > floor:
        return f"it may be up to {format_size(high)} worse"
    return "so few pairs can agree by luck"
