"""The verdict in one line, for the comment and for the check beside it."""

from collections import Counter

from paceline.comparison import Comparison, Status
from paceline.text import plural
from paceline.units import format_percent

ICONS: dict[Status, str] = {"failure": "❌", "regression": "❌", "pending": "⏳", "inconclusive": "⚠️", "clean": "✅"}


def headline(comparison: Comparison) -> str:
    """A comparison's counts in one line, as in `2 new regressions, 1 new failure · 8 unrelated`."""
    counting = Counter(row.verdict for row in comparison.rows if not row.excused)
    excused = Counter(
        row.excused for row in comparison.rows if row.excused and row.verdict in ("failure", "regression", "suspect")
    )
    counts = Counter(comparison.counts)
    new = ", ".join(plural(counting[kind], f"new {kind}") for kind in ("regression", "failure") if counting[kind])
    unrelated = counts["flaky"] + counts["trunk"] + counts["environment"]
    parts = [new or _nothing_new(comparison, counting["suspect"])]
    if counting["suspect"]:
        parts.append(plural(counting["suspect"], "suspect"))
    if counts["improvement"]:
        parts.append(plural(counts["improvement"], "improvement"))
    if counts["missing"]:
        parts.append(f"{counts['missing']:,} missing")
    parts += [f"{count:,} {why}" for why, count in excused.items()]
    if unrelated:
        parts.append(f"{unrelated:,} unrelated")
    return " · ".join(parts)


def _nothing_new(comparison: Comparison, suspects: int) -> str:
    if comparison.status == "pending":
        return "Nothing proven slower so far" if comparison.rows else "Waiting for results"
    if comparison.status == "inconclusive":
        return "Nothing proven slower" if suspects else "Nothing to compare with"
    return "No new regressions"


def sensitivity(comparison: Comparison) -> str | None:
    """How small a change could have been seen where none was."""
    limits = sorted(
        row.detectable for row in comparison.rows if row.verdict == "unchanged" and row.detectable is not None
    )
    if not limits:
        return None
    typical, nearly_all = (format_percent(limits[int(len(limits) * share)]) for share in (0.5, 0.9))
    unchanged = f"{plural(comparison.counts['unchanged'], 'result')} did not change."
    if typical == nearly_all:
        return f"{unchanged} A change of {typical} would have been seen."
    return f"{unchanged} A change of {typical} would have been seen in half of them, and {nearly_all} in nine of ten."
