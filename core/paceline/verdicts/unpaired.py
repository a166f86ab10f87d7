"""Verdicts for series that the base and the head measured in separate runs."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from paceline.comparison import Verdict
from paceline.evidence import Evidence, Series
from paceline.stats import gaps, hosts
from paceline.stats.gaps import Floats
from paceline.stats.moves import Basis, Floors, Grade, Moves
from paceline.units import format_percent, format_value, parse_unit
from paceline.verdicts.finding import Budget, Finding, describe
from paceline.verdicts.grading import grade
from paceline.verdicts.sides import Sides

VERDICTS: dict[int, Verdict] = {
    Grade.BETTER: "improvement",
    Grade.SAME: "unchanged",
    Grade.FLAKY: "flaky",
    Grade.SUSPECT: "suspect",
    Grade.WORSE: "regression",
}
NOTABLE_SHIFT = 0.02


class _Figures(NamedTuple):
    """One series' numbers. Changes are signed fractions of the base's size."""

    base: float
    head: float
    estimate: float
    low: float
    high: float
    detectable: float
    noise: float
    grade: int
    basis: int
    followed: bool
    shows_worse: bool  # Than the base's own value, by more than the floor.
    shows_better: bool
    base_is_exact: bool
    host_is_firm: bool


def judge_unpaired(
    evidence: Evidence, floors: Mapping[int, float], base: Floats, base_is_earlier: gaps.Flags, budget: Budget
) -> tuple[dict[int, Finding], list[str]]:
    """Findings for the columns of `floors`, which all have a value on both sides, and notes about the whole run."""
    columns = np.array(list(floors))
    sides = Sides.of(evidence, columns, base[columns])
    costs, fractions = sides.costs, np.array(list(floors.values()))
    sizes = Floors(costs.size(fractions, 1), costs.size(fractions, -1))
    moves, followed = grade(evidence, sides, sizes, budget)

    shown = gaps.mean(sides.head) - sides.base
    ends = costs.change(moves.rise - moves.margin), costs.change(moves.rise + moves.margin)
    shaky = [not sides.kinds.is_firm(host) for host in evidence.head.hosts]
    figures = (
        base[columns],
        gaps.mean(evidence.head.values)[columns],
        costs.change(moves.rise),
        np.minimum(*ends),
        np.maximum(*ends),
        np.maximum(np.abs(costs.change(moves.detectable)), fractions),
        moves.noise,
        moves.grade,
        moves.basis,
        followed,
        shown > sizes.worse,
        -shown > sizes.better,
        evidence.base_is_exact & ~base_is_earlier[columns],
        sides.exact | np.isnan(sides.head[shaky]).all(axis=0),
    )
    findings = {}
    by_series = zip(*(array.tolist() for array in figures), strict=True)
    for column, one in zip(floors, map(_Figures._make, by_series), strict=True):
        if math.isnan(one.estimate):
            host = evidence.head.hosts[int(np.isnan(evidence.head.values[:, column]).argmin())]
            reason = f"Not compared: {sides.kinds.difference(host)}, and trunk has no runs of it on such a host"
            findings[column] = Finding("environment", reason, one.base, one.head)
        else:
            findings[column] = _finding(evidence.series[column], one)
    return findings, _shift_notes(evidence, sides, moves, shown)


def _finding(series: Series, one: _Figures) -> Finding:
    finding = Finding(VERDICTS[one.grade], "", one.base, one.head)
    if (change := finding.change) is not None:
        low, high = (one.low, one.high) if one.base > 0 else (-one.high, -one.low)
        if parse_unit(series.unit).better:  # Times, sizes and rates cannot fall below zero.
            low = max(low, -1)
        finding.interval = (min(low, change), max(high, change))
        finding.detectable = None if math.isnan(one.detectable) else one.detectable
        finding.noise = None if math.isnan(one.noise) else one.noise

    why = _why(one)
    if one.followed and one.grade not in (Grade.SAME, Grade.FLAKY):
        finding.verdict, why = "trunk", "; trunk has since taken the same step"
    elif one.grade == Grade.WORSE and (doubt := _doubt(one)):
        finding.verdict, why = "suspect", doubt
    elif one.grade == Grade.BETTER and not (one.shows_better and one.host_is_firm):
        finding.verdict = "unchanged"
    elif one.grade == Grade.SUSPECT and one.shows_better:
        finding.verdict, why = "unchanged", "; the base's own run was unusually poor"
    finding.reason = _what(series, one, change) + why
    return finding


def _doubt(one: _Figures) -> str | None:
    """Why a move beyond noise is still no proof."""
    if not one.base_is_exact:
        return ", but the baseline is older than the base, so trunk may have caused it"
    if not one.host_is_firm:
        return ", but the base ran on another kind of host, and few runs show how the two differ"
    return None if one.shows_worse else ", but no worse than the base's own run"


def _what(series: Series, one: _Figures, change: float | None) -> str:
    if one.head == one.base and one.grade == Grade.SAME:
        return "Same as the base"
    if change is None:
        return f"From {format_value(one.base, series.unit)} to {format_value(one.head, series.unit)}"
    shown = math.copysign(change, one.head - one.base)
    if abs(shown - one.estimate) <= max((one.high - one.low) / 2, abs(shown) / 4, 1e-9):
        return describe(series, shown)
    if one.grade == Grade.SAME:
        return f"{describe(series, shown)}, but what trunk's recent runs predict for this host"
    return f"{describe(series, one.estimate)} than trunk's recent runs predict for this host"


def _why(one: _Figures) -> str:
    noise = 0 if one.noise < 5e-5 or math.isnan(one.noise) else one.noise
    if one.grade == Grade.FLAKY:
        return "; on trunk this benchmark often strays and comes back"
    match one.basis:
        case Basis.EXACT if not noise:
            return "; this metric is exact" if one.low == one.high else "; the samples of this count vary"
        case Basis.PRIOR if one.grade in (Grade.BETTER, Grade.WORSE):
            return "; there is little history, but runs seldom differ by this much"
        case Basis.PRIOR if math.isnan(one.detectable):
            return "; so few samples, with no history, cannot settle a change"
        case Basis.PRIOR:
            return f"; with too little history, it takes {format_percent(one.detectable)} to be sure"
        case Basis.SHIFT:
            extent = "an unusual amount for these hosts" if one.grade == Grade.SUSPECT else "far more than hosts do"
            return f"; much of the run moved with it, by {extent}"
        case Basis.DIP:
            return "; the base's run broke with those before it, and may be a step or an accident"
        case Basis.ONE_RUN:
            return " over all its runs, but one of them alone would be a regression"
    unsettled = ", but runs stray too often for this to settle it" if one.grade == Grade.SUSPECT else ""
    varies = f"varies by {format_percent(noise)}" if noise else "does not vary"
    return f"; on trunk this benchmark {varies}{unsettled}"


def _shift_notes(evidence: Evidence, sides: Sides, moves: Moves, shown: Floats) -> list[str]:
    timed = ~sides.exact & sides.costs.logarithmic & ~np.isnan(shown)
    if timed.sum() < hosts.FEWEST_SERIES:
        return []
    shift = float(np.median(shown[timed]))
    by_shift = moves.grade[moves.basis == Basis.SHIFT]
    together = np.mean(shown[timed] * np.sign(shift) > NOTABLE_SHIFT / 2) >= 0.75
    if abs(shift) < NOTABLE_SHIFT or not (together or len(by_shift)):
        return []
    if len(by_shift):
        meaning = "which is unusual for these hosts" if by_shift.max() == Grade.SUSPECT else "far more than hosts do"
    elif np.isnan(moves.noise[timed]).all():
        meaning = "and without more history nothing tells the host from the change"
    elif abs(np.median(moves.rise[timed])) < abs(shift) / 2:
        meaning = "which hosts also do to trunk's runs, so each row is judged with that taken out"
    else:
        meaning = "which the hosts do not explain"
    size = f"{format_percent(math.expm1(min(shift, 100)))} {'worse' if shift > 0 else 'better'}"
    return [f"The whole run of {evidence.suite} on {evidence.testbed} is about {size} than the base's, {meaning}."]
