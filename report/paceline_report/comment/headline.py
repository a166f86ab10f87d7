"""The verdict in one line, for the comment and for the check beside it."""

from collections import Counter

from paceline.change_text import format_size
from paceline.comparison import Comparison, Status
from paceline.text import plural
from paceline.verdicts.excuses import COUNTED

ICONS: dict[Status, str] = {"failure": "❌", "regression": "❌", "pending": "⏳", "inconclusive": "⚠️", "clean": "✅"}


def headline(comparison: Comparison) -> str:
    """A comparison in one line of plain text, as in `2 new regressions, 1 new failure · 8 unrelated`."""
    counting = Counter(row.counts_as for row in comparison.rows)
    excused = Counter(row.excused for row in comparison.rows if row.excused and row.verdict in COUNTED)
    counts = Counter(comparison.counts)
    failure = "new failure" if _failures_are_new(comparison) else "failure"
    found = ((counting["regression"], "new regression"), (counting["failure"], failure))
    new = ", ".join(plural(count, noun) for count, noun in found if count)
    unmeasured = comparison.unmeasured_count
    is_unrelated = (row for row in comparison.rows if row.verdict in ("flaky", "trunk", "environment"))
    unrelated = sum(not row.doubt and not row.is_unmeasured for row in is_unrelated)
    parts = [new or _nothing_new(comparison)]
    if counting["suspect"]:
        parts.append(plural(counting["suspect"], "suspect"))
    if counts["improvement"]:
        parts.append(plural(counts["improvement"], "improvement"))
    if counts["missing"] and "missing" not in parts[0]:
        parts.append(f"{counts['missing']:,} missing")
    if unmeasured:
        parts.append(f"{unmeasured:,} could not be measured")
    parts += [f"{count:,} {why}" for why, count in excused.items()]
    if unrelated:
        parts.append(f"{unrelated:,} unrelated")
    return " · ".join(parts)


def _failures_are_new(comparison: Comparison) -> bool:
    """Without a baseline, nothing tells."""
    unbased = {(each.testbed, each.suite) for each in comparison.baselines if not each.commit}
    failures = (row for row in comparison.rows if row.counts_as == "failure")
    return not any(row.base is None and (row.testbed, row.suite) in unbased for row in failures)


def _nothing_new(comparison: Comparison) -> str:
    if comparison.status == "pending":
        return "No verdict yet" if comparison.rows else "Waiting for results"
    if comparison.status == "inconclusive":
        return comparison.open_question.removesuffix(".")
    return "No new regressions"


def sensitivity(comparison: Comparison) -> str | None:
    """How small a change could have been seen where none was. What runs no changed code is measured only briefly."""
    settled = [row for row in comparison.rows if row.verdict == "unchanged" and not row.unresolved]
    untouched = sum(row.touched is False for row in settled)
    limits = sorted(row.detectable for row in settled if row.touched is not False and row.detectable is not None)
    unresolved = sum(row.unresolved and row.verdict == "unchanged" and not row.doubt for row in comparison.rows)
    aside = f" {unresolved:,} more {'was' if unresolved == 1 else 'were'} too noisy to tell." if unresolved else ""
    unchanged = f"{plural(len(limits) + untouched, 'result')} did not change."
    if not limits:
        return f"{unchanged}{aside}" if untouched else None
    typical, nearly_all = (format_size(limits[int(len(limits) * share)]) for share in (0.5, 0.9))
    opening = f"In the {len(limits):,} that this can reach, a" if untouched else "A"
    spread = "" if typical == nearly_all else f" in half of them, and {nearly_all} in nine of ten"
    return f"{unchanged} {opening} change of {typical} would have been seen{spread}.{aside}"
