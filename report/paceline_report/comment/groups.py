"""The rows that moved, in groups by whose doing it is."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from paceline.comparison import Row, urgency
from paceline.rates import compare_rates
from paceline.text import last_line, listed
from paceline.units import format_value
from paceline.verdicts.excuses import COUNTED
from paceline_report.comment import markdown
from paceline_report.comment.causes import cause_line
from paceline_report.comment.context import CommentContext
from paceline_report.comment.markdown import code, prose

_FOLD_FROM = 3
_NO_BREAK = "\N{NO-BREAK SPACE}"


class RowGroup(NamedTuple):
    title: str
    holds: Callable[[Row], bool]
    may_open: bool = False  # When it comes first.
    most_lines: int = 20


def _is_overruled(row: Row) -> bool:
    return row.excused == "accepted" or (row.verdict in COUNTED and bool(row.excused))


NEW = RowGroup("❌ New regressions and failures", lambda row: row.counts_as in ("failure", "regression"), True, 60)
ON_TRUNK = RowGroup("🌳 Already on trunk", lambda row: row.verdict == "trunk")
GROUPS = (
    NEW,
    RowGroup("🔎 Suspects, to be confirmed", lambda row: row.counts_as == "suspect", True),
    RowGroup("⚠️ Could not be seen", lambda row: row.doubt not in (None, "missing", "error"), True),
    RowGroup("🚀 Improvements", lambda row: row.verdict == "improvement" and not row.doubt, True),
    RowGroup(
        "❔ No longer measured", lambda row: row.verdict == "missing" and not (row.required or _is_overruled(row)), True
    ),
    RowGroup("☑️ Accepted, muted or not gated", _is_overruled),
    RowGroup("🎲 Flaky", lambda row: row.verdict == "flaky" and row.doubt != "noise"),
    ON_TRUNK,
    RowGroup("🖥️ Environment changed", lambda row: row.verdict == "environment" and not row.doubt),
)


def amount(value: float | None, row: Row) -> str:
    # The row's name shows the metric already.
    return prose(format_value(value, "" if row.unit == row.metric else row.unit))


def head_amount(row: Row) -> str:
    return "failed" if row.error and row.head is None else amount(row.head, row)


@dataclass(frozen=True)
class GroupTable:
    context: CommentContext
    streams: Collection[tuple[str, str]]  # The comparison's testbeds and suites.

    def render(self, group: RowGroup, rows: Sequence[Row], room: int) -> str:
        """As many of the rows, which are in order of urgency, as fit in `room` bytes."""
        headings = ["Base", "Head", "Change", *["Trunk, head"] * self.context.has_history]
        lines, shown = [markdown.table_head(["Benchmark"], headings)], 0
        for fold in list(_folds([row for row in rows if row.name]))[: group.most_lines]:
            line = self._line(fold, emphasise=group is NEW)
            if (room := room - markdown.size(line)) < 0:
                break
            lines.append(line)
            shown += len(fold)
        more = f"\n\n{len(rows) - shown:,} more are in {self.context.whole}." if shown < len(rows) else ""
        return ("\n".join(lines) if shown else "") + more

    def _line(self, fold: Sequence[Row], emphasise: bool) -> str:
        row = fold[0]
        name = markdown.link(code(str(row.identity)), self.context.trend_url(row))
        title = name + self._where(row) + (f" **and {len(fold) - 1:,} more**" if len(fold) > 1 else "")
        title += f" _({row.label}, {row.excused})_" if row.excused else ""
        text = row.change_text
        change = f"**{text.figure}**" if emphasise and text.is_known else text.figure
        if text.range:
            change += f"<br><sub>{text.range}</sub>"
        numbers = [amount(row.base, row), head_amount(row), change]
        if self.context.has_history:
            numbers.append(code(sparkline) if (sparkline := self.context.sparkline(row)) else "–")
        remarks = "".join(f"<br><sub>{remark}</sub>" for remark in self._remarks(fold))
        sha = self.context.measured_commit(row) if row.causes else None
        if cause := cause_line(row, self.context.forge, sha):
            title += f"<br>{cause}"
        return markdown.table_row([title + remarks, *(cell.replace(" ", _NO_BREAK) for cell in numbers)])

    def _where(self, row: Row) -> str:
        """Only what tells this row's testbed and suite from the others."""
        testbeds, suites = map(set, zip(*self.streams, strict=True))
        names = [name for name, others in ((row.testbed, testbeds), (row.suite, suites)) if len(others) > 1]
        return f" on {code('/'.join(names), 60)}" if names else ""

    def _remarks(self, fold: Sequence[Row]) -> Iterator[str]:
        row, *others = fold
        yield prose(row.reason)
        if accepted := row.acceptance:
            yield f"{row.acceptance_text} by {code(accepted.author, 100)}: {prose(accepted.note, 300)}"
        if row.rates:
            yield compare_rates(row.rates)
        if row.error:
            yield code(last_line(row.error), 200)
        elif row.verdict == "regression" and (grown := self.context.grown_functions(row)):
            gains = [f"{code(name, 70)} +{format_value(gain, '')}" for name, gain in grown]
            yield f"Instructions gained: {listed(gains, 3)}"
        if others:
            yield f"Also {listed([_variant(other, row) for other in others], 4)}"


def _family(row: Row) -> str:
    """The name without the parameters that pytest and others put in it."""
    return row.name.partition("[")[0]


def _folds(rows: Sequence[Row]) -> Iterator[list[Row]]:
    families = defaultdict(list)
    for row in rows:
        # A fold shows the cause of its first row, which must not be taken for that of another.
        cause = next(((top.file, top.function) for top in row.causes), None)
        excuse = row.excused, row.acceptance and (row.acceptance.author, row.acceptance.note)
        families[row.testbed, row.suite, _family(row), row.metric, row.verdict, excuse, cause].append(row)
    folds = []
    for family in families.values():
        folds += [family] if len(family) >= _FOLD_FROM else [[row] for row in family]
    yield from sorted(folds, key=lambda fold: urgency(fold[0]))


def _variant(row: Row, shown: Row) -> str:
    differing = [f"{key}={value}" for key, value in row.params.items() if shown.params.get(key) != value]
    label = ", ".join(differing) if row.name == shown.name else row.name.removeprefix(_family(row))
    return code(label or str(row.identity), 50) + f" {row.change_text.figure}" * row.change_text.is_known
