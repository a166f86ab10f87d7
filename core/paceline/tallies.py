"""A comparison's rows counted by verdict, in words that agree with its status."""

from collections import Counter, defaultdict
from typing import NamedTuple

from paceline.comparison import VERDICTS, Comparison, Verdict
from paceline.text import plural

_NOUNS = ("failure", "regression", "suspect", "improvement")
_UNCOMPARED = {"no baseline": "without a baseline", "edited": "edited"}


class Tally(NamedTuple):
    verdict: Verdict
    text: str  # As in `3 regressions (1 accepted)`.
    tone: str  # As a row's.


def count_of(count: int, verdict: str) -> str:
    return plural(count, verdict) if verdict in _NOUNS else f"{count:,} {_UNCOMPARED.get(verdict, verdict)}"


def tallies(comparison: Comparison) -> list[Tally]:
    """The most urgent first. Of the rows, it needs only those that are excused or in doubt."""
    excuses: dict[Verdict, Counter[str | None]] = defaultdict(Counter)
    labels: Counter[str] = Counter()
    for row in comparison.rows:
        if row.excused and row.is_excused_alarm:
            excuses[row.verdict][row.excused] += 1
        elif row.doubt and row.label != row.verdict:
            labels[row.label] += 1
    found = []
    for verdict in VERDICTS:
        if not (count := comparison.counts.get(verdict)):
            continue
        text, excused = count_of(count, verdict), excuses[verdict]
        if verdict == "added" and labels:
            parts = [*labels.items(), (verdict, count - labels.total())]
            text = ", ".join(count_of(number, label) for label, number in parts if number)
        if excused:
            text += f" ({', '.join(f'{why}' if n == count else f'{n:,} {why}' for why, n in excused.items())})"
        found.append(Tally(verdict, text, "excused" if excused.total() == count else verdict))
    return found
