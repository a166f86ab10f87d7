"""One run's results as `torch.utils.benchmark.Compare` shows them: the layout, the digits and the colours.

The terminal and the run's page both draw these tables. A table needs only each result's value, so that a large run can
be laid out before any samples are read.
"""

import math
import re
import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from paceline.evidence import Series
from paceline.name_params import with_params_of_names
from paceline.pivots import Pivot, Value, pivot, values_by_parameter
from paceline.units import SECONDS, display_scale
from paceline.wire import Identity, Result

Rank = Literal["best", "near", "far", "very far"]
Rivals = Literal["column", "row"]

THREADS, ENV, SUB_LABEL, DESCRIPTION, STATEMENT = "num_threads", "env", "sub_label", "description", "stmt"
MOST_COLUMNS = 50
MOST_FIGURES = 4

_ROW_ORDER = (THREADS, ENV, SUB_LABEL, STATEMENT)
_UNLABELLED = "Statements"
# A call, an index or an operator. As labels, `conv2d (fp16)`, `multiply-add` and `Add - float32` have none.
_CODE = re.compile(r"\w[(\[]|[\w)\]] ?(?:[+*@]|\*\*|[-+*/]=) ?\w|\b\w [-/] \w\b")
_PROSE = re.compile(r"[A-Z][a-z]+ ")
_READABLE_COLUMNS = 12
# Compare's own limits, as ratios to the best.
_AS_GOOD, _NEAR, _FAR, _VERY_FAR = 1.01, 1.1, 2.0, 5.0
# In seconds, what it takes a Timer to be unable to resolve: in a colour, and in a digit.
_TIMER_TIE, _TIMER_ERROR = 100e-9, 25e-9
_Z_90 = 1.645
_LEAST_SAMPLES = 4  # For quartiles.
_UNKNOWN_FIGURES = 2


class Entry(NamedTuple):
    source: int  # The caller's own number for the result.
    series: Series
    params: Mapping[str, str]
    value: float | None  # None for a failure.


@dataclass(frozen=True)
class Table:
    """One name and metric. Its lines are in order of threads, then of `env`, and otherwise as they were measured."""

    series: Series  # Of its first entry.
    grid: Pivot[Entry]
    divisor: float
    label: str  # The unit that all its cells are shown in.

    def threads_of(self, line: tuple[Value, ...]) -> Value:
        """The group that a line is in."""
        return line[0] if self.grid.down[:1] == [THREADS] else None

    def heading(self, column: Value) -> str:
        if column is None:
            return self.series.identity.metric if len(self.grid.columns) == 1 else f"no {self.grid.across}"
        return labelled(self.grid.across or "", column)

    def ranks(self, rivals: Rivals = "column") -> dict[int, Rank]:
        """By `source`, how values stand to the best in their row, or in their column at that number of threads."""
        groups: dict[object, dict[int, float]] = defaultdict(dict)
        for line, cells in self.grid.lines.items():
            for column, entry in cells.items():
                if entry.value is not None:
                    groups[line if rivals == "row" else (self.threads_of(line), column)][entry.source] = entry.value
        tie = _TIMER_TIE if _is_of_timer(self.series.unit, dict(self.series.identity.params)) else 0
        found: dict[int, Rank] = {}
        for group in (group for group in groups.values() if len(set(group.values())) > 1):
            best = min(group.values()) if self.series.better == "lower" else max(group.values())
            found |= {source: rank for source, value in group.items() if (rank := _rank(value, best, tie))}
        return found

    def text(self, result: Result, *, trimmed: bool = True) -> str:
        """A result's value in the table's unit, with its significant figures or else with four."""
        if result.value is None:
            return "failed"
        scaled, figures = result.value / self.divisor, significant_figures(result) if trimmed else MOST_FIGURES
        rounded = float(f"{scaled:.{figures}g}")
        if rounded and not 1e-6 <= abs(rounded) < 1e15:
            return f"{rounded:g}"
        if not rounded or (result.counts_exactly and rounded.is_integer()):
            return f"{rounded:,.0f}"
        return f"{rounded:,.{max(0, figures - 1 - math.floor(math.log10(abs(rounded))))}f}"


def entries_of(found: Sequence[tuple[int, Series, float | None]]) -> list[Entry]:
    """From each result's source, series and value. Arguments in a name become params, but a Timer's label stays."""
    split = with_params_of_names([series.identity for _, series, _ in found])
    entries = []
    for (source, series, value), identity in zip(found, split, strict=True):
        is_timer = any(name == THREADS for name, _ in series.identity.params)
        shown = series if is_timer else series._replace(identity=identity)
        entries.append(Entry(source, shown, dict(shown.identity.params), value))
    return _with_statements_together(entries)


def _with_statements_together(entries: list[Entry]) -> list[Entry]:
    """Compare gives the Timers that have no label one table. Their series are named by their statements, and nothing
    else tells them from those with a label.
    """
    names = {entry.series.identity.name for entry in entries if THREADS in entry.params}
    names -= {
        entry.series.identity.name for entry in entries if STATEMENT in entry.params or THREADS not in entry.params
    }
    statements = {name for name in names if _CODE.search(name) and not _PROSE.match(name)}
    if len(statements) < 2 or any(entry.series.identity.name == _UNLABELLED for entry in entries):
        return entries

    def together(entry: Entry) -> Entry:
        name, _, metric = entry.series.identity
        params = {**entry.params, STATEMENT: name}
        return entry._replace(
            series=entry.series._replace(identity=Identity.of(_UNLABELLED, params, metric)), params=params
        )

    return [together(entry) if entry.series.identity.name in statements else entry for entry in entries]


def lay_out(entries: Iterable[Entry], across: str | None = None) -> list[Table]:
    """A table for each name and metric, with the parameter `across` in columns wherever that can be."""
    groups: dict[tuple[str, ...], list[Entry]] = defaultdict(list)
    for entry in entries:
        (name, _, metric), unit, better, _ = entry.series
        groups[name, metric, unit, better].append(entry)
    return [_table(group, across) for group in groups.values()]


def labelled(parameter: str, value: str) -> str:
    """A value as a heading. A Timer's labels speak for themselves, and other parameters need their names."""
    return value if value and parameter in (ENV, SUB_LABEL, DESCRIPTION, STATEMENT) else f"{parameter}={value}"


def significant_figures(result: Result) -> int:
    """The digits on which its processes agree, or else its samples. Those of one process of a Timer are Compare's."""
    groups = list(result.by_process().values())
    values = [statistics.median(group) for group in groups] if len(groups) > 1 else groups[0]
    if result.counts_exactly or not result.value:
        return MOST_FIGURES
    if len(groups) == 1 and _is_of_timer(result.unit, result.params):
        middle = sorted(values)[len(values) // 4 : math.ceil(3 * len(values) / 4)]
        error = max(_Z_90 * statistics.pstdev(middle) / math.sqrt(len(middle)), _TIMER_ERROR)
        figures = math.floor(math.log10(result.value) - math.log10(error))
        if len(values) < _LEAST_SAMPLES:  # Compare would give even a lone sample up to four.
            figures = min(figures, _UNKNOWN_FIGURES)
    elif len(values) < 2:
        figures = _UNKNOWN_FIGURES
    else:
        low, _, high = statistics.quantiles(values, method="inclusive")
        error = (high - low) / math.sqrt(len(values)) / abs(result.value)
        figures = math.ceil(-math.log10(min(1, max(error, 10.0**-MOST_FIGURES))))
    return max(1, min(MOST_FIGURES, figures))


def _is_of_timer(unit: str, params: Mapping[str, str]) -> bool:
    return unit == SECONDS and THREADS in params


def _table(entries: Sequence[Entry], wanted: str | None) -> Table:
    values = values_by_parameter(entries)
    across = _across(values, wanted)
    down = [
        name for name in (*_ROW_ORDER, *sorted(values.keys() - set(_ROW_ORDER))) if name in values.keys() - {across}
    ]
    grid = pivot(entries, across, down)

    def order(line: tuple[Value, ...]) -> tuple[str, str]:
        own = dict(zip(down, line, strict=True))
        return (own.get(THREADS) or "").zfill(9), own.get(ENV) or ""

    grid = Pivot(across, grid.columns, down, {line: grid.lines[line] for line in sorted(grid.lines, key=order)})
    smallest = min((abs(entry.value) for entry in entries if entry.value), default=0)
    return Table(entries[0].series, grid, *display_scale(smallest, entries[0].series.unit))


def _across(values: Mapping[str, Sequence[Value]], wanted: str | None) -> str | None:
    """Other tools have no `description`, so their parameter with the most values that still fit takes its place."""
    for name in (wanted, DESCRIPTION):
        if name and name in values and len(values[name]) <= MOST_COLUMNS:
            return name
    fitting = [name for name in sorted(values) if name not in _ROW_ORDER and 1 < len(values[name]) <= _READABLE_COLUMNS]
    return max(fitting, key=lambda name: len(values[name]), default=None)


def _rank(value: float, best: float, tie: float) -> Rank | None:
    low, high = sorted((value, best))
    if high <= low + tie or high <= low * _AS_GOOD:
        return "best"
    if low <= 0:  # No ratio can be taken.
        return None
    if high <= low * _NEAR:
        return "near"
    return "very far" if high >= low * _VERY_FAR else "far" if high >= low * _FAR else None
