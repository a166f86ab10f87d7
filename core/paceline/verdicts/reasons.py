"""Turns the estimate for one unpaired series into its row: the final verdict, and the reason in words."""

import math
from typing import NamedTuple

from paceline.change_text import format_size
from paceline.comparison import Row, Verdict
from paceline.evidence import Series
from paceline.stats.effects import Rule, VerdictCode
from paceline.units import format_percent, format_value, parse_unit
from paceline.verdicts.rows import describe_change, new_row

# Limits beyond these say only that nothing can be seen, in a reason and in a row.
LARGEST_QUOTED, LARGEST_DETECTABLE = 3.0, 9.0

_VERDICTS: dict[int, Verdict] = {
    VerdictCode.IMPROVEMENT: "improvement",
    VerdictCode.UNCHANGED: "unchanged",
    VerdictCode.FLAKY: "flaky",
    VerdictCode.SUSPECT: "suspect",
    VerdictCode.REGRESSION: "regression",
}
_WHY_BY_RULE: dict[int, str] = {
    Rule.BASE_OUTLIER: "; the base's run differs from those before it, and may be a step or an outlier",
    Rule.SINGLE_RUN: " over all its runs, but one of them alone would be a regression",
    Rule.ONE_TICK: "; that is one step of the clock or of the last digit, so it may be rounding",
    Rule.BEYOND_RANGE: "; that is far worse than any of trunk's recent runs",
}


class Estimate(NamedTuple):
    """One series' entry of `Effects`, with its context. Changes are signed fractions of the base's size."""

    base: float
    head: float
    effect: float  # What the change itself did.
    margin: float
    low: float  # The confidence interval of that, which reaches the resolution if the row is unresolved.
    high: float
    detectable: float
    noise: float
    verdict: int  # A `VerdictCode`.
    rule: int  # A `Rule`.
    unresolved: bool  # A slowdown of the resolution cannot be ruled out.
    trunk_followed: bool  # Trunk has since moved the same way.
    trunk_once_followed: bool  # It had when it last measured the series, which is long ago.
    shows_worse: bool  # Than the base's own value, by more than the floor.
    shows_better: bool
    base_is_exact: bool
    base_is_overdue: bool  # Its value is from before trunk stopped measuring the series.
    host_is_calibrated: bool


def row_of(series: Series, estimate: Estimate) -> Row:
    """The series' row. What is known of the base and of later trunk may soften the test's verdict."""
    row = new_row(series, _VERDICTS[estimate.verdict], "", estimate.base, estimate.head)
    if (change := row.change) is not None:
        low, high = (estimate.low, estimate.high) if estimate.base > 0 else (-estimate.high, -estimate.low)
        if parse_unit(series.unit).better:  # Times, sizes and rates cannot fall below zero.
            low = max(low, -1)
        row.interval = (min(low, change), max(high, change))
        row.detectable = estimate.detectable if estimate.detectable <= LARGEST_DETECTABLE else None
        row.noise = None if math.isnan(estimate.noise) else estimate.noise

    why = _why(estimate)
    if estimate.trunk_followed and estimate.verdict not in (VerdictCode.UNCHANGED, VerdictCode.FLAKY):
        row.verdict, why = "trunk", "; trunk has since taken the same step"
    elif estimate.verdict == VerdictCode.REGRESSION and (caveat := _caveat(estimate)):
        row.verdict, why = "suspect", caveat
    elif estimate.verdict == VerdictCode.IMPROVEMENT and not (estimate.shows_better and estimate.host_is_calibrated):
        row.verdict = "unchanged"
    elif estimate.verdict == VerdictCode.SUSPECT and estimate.shows_better:
        row.verdict, why = "unchanged", "; the base's own run was unusually poor"
    row.reason = _what(series, estimate, change) + why
    row.unresolved = estimate.unresolved and row.verdict != "regression"
    if estimate.base_is_overdue and row.verdict in ("unchanged", "improvement", "flaky"):
        row.unresolved, row.doubt = True, "no baseline"
        row.reason += "; trunk has not measured it lately"
    return row


def _caveat(estimate: Estimate) -> str | None:
    """Why a significant effect is still only a suspect; None if it is a regression."""
    if not estimate.base_is_exact:
        return ", but the baseline is older than the base, so trunk may have caused it"
    if estimate.trunk_once_followed:
        return ", but trunk had taken the same step when it last measured this, some time ago"
    if not estimate.host_is_calibrated:
        return ", but the base ran on another kind of host, and few runs show how the two differ"
    return None if estimate.shows_worse else ", but no worse than the base's own run"


def _what(series: Series, estimate: Estimate, change: float | None) -> str:
    """The first half of a reason: how far the series moved."""
    if estimate.head == estimate.base and estimate.verdict == VerdictCode.UNCHANGED:
        return "Same as the base"
    if change is None:
        return f"From {format_value(estimate.base, series.unit)} to {format_value(estimate.head, series.unit)}"
    shown = math.copysign(change, estimate.head - estimate.base)
    if abs(shown - estimate.effect) <= max(estimate.margin, abs(shown) / 4, 1e-9):
        return describe_change(series, estimate.base, shown)
    if estimate.verdict == VerdictCode.UNCHANGED:
        return f"{describe_change(series, estimate.base, shown)}, but what trunk's recent runs predict for this host"
    return f"{describe_change(series, estimate.base, estimate.effect)} than trunk's recent runs predict for this host"


def _why(estimate: Estimate) -> str:
    """The second half of a reason: what the verdict rests on."""
    noise = 0 if estimate.noise < 5e-5 or math.isnan(estimate.noise) else estimate.noise
    if estimate.rule == Rule.KNOWN_LEVEL:
        beyond = ", and this is worse than they are" if estimate.verdict > VerdictCode.FLAKY else ""
        return f"; on trunk this benchmark moves back and forth between levels{beyond}"
    if estimate.verdict == VerdictCode.FLAKY:
        return "; on trunk this benchmark often has such outliers"
    match estimate.rule:
        case Rule.EXACT if not noise:
            return "; this metric is exact" if estimate.low == estimate.high else "; the samples of this count vary"
        case Rule.PRIOR if estimate.verdict in (VerdictCode.IMPROVEMENT, VerdictCode.REGRESSION):
            return "; there is little history, but runs seldom differ by this much"
        case Rule.PRIOR if math.isnan(estimate.detectable):
            return "; so few samples, with no history, cannot settle a change"
        case Rule.PRIOR if estimate.detectable > LARGEST_QUOTED:
            return "; there is little history, and the measurements differ too much to be sure of a change"
        case Rule.PRIOR:
            return f"; with too little history, it takes {format_size(estimate.detectable)} to be sure"
        case Rule.RUN_SHIFT:
            extent = (
                "an unusual amount for these hosts"
                if estimate.verdict == VerdictCode.SUSPECT
                else "far more than hosts do"
            )
            return f"; much of the run moved with it, by {extent}"
        case rule if rule in _WHY_BY_RULE:
            return _WHY_BY_RULE[rule]
    unsettled = ", so this is unusual but not significant" if estimate.verdict == VerdictCode.SUSPECT else ""
    varies = "varies widely" if noise > 1 else f"varies by {format_percent(noise)}" if noise else "does not vary"
    return f"; on trunk this benchmark {varies}{unsettled}"
