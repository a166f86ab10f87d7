"""Turns a table's rows into results."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from unicodedata import normalize

from paceline.errors import PacelineError
from paceline.formats.collector import Collector, Subject, metric_for
from paceline.formats.fields import summary_of
from paceline.formats.tables.columns import STATISTICS, assign_columns, settle_undecided
from paceline.formats.tables.doubts import Doubts
from paceline.formats.tables.grid import TableRow, find_header, read_grid
from paceline.formats.tables.outcomes import SKIPPED, flags_failure, is_message, says_failed
from paceline.formats.tables.quantities import Numbers, parse_quantity
from paceline.units import SECONDS, Better, direction_in, parse_unit
from paceline.wire import Identity, Summary

_DIRECTIONS: dict[str, Better] = {"lower": "lower", "smaller": "lower", "higher": "higher", "bigger": "higher"}


@dataclass
class _Series:
    subject: Subject
    column: int
    statistic: str | None
    summary: Summary | None = None
    processes: dict[str, list[object]] = field(default_factory=lambda: defaultdict(list))
    lines: list[int] = field(default_factory=list)
    error: str | None = None


class Table:
    def __init__(self, text: str, found: Collector, *, is_history: bool = False) -> None:
        header, self.rows = read_grid(text, find_header(text, found.options.columns), found)
        self._headings = header.headings
        if self.rows and self.rows[-1].is_headed_total:
            found.note(f"line {self.rows.pop().line}: left out the row of totals")
        if not self.rows:
            causes = "".join(f"; {note}" for note in found.notes[:3])
            raise PacelineError(f"the file holds no benchmark results, only a header{causes}")
        self._columns = assign_columns(self._headings, self.rows, found, is_history)
        roles = self._columns.roles
        numeric = {*self._columns.values, *self._columns.undecided, *(roles[r] for r in STATISTICS if r in roles)}
        cells = ((row.line, row.cells[index]) for row in self.rows for index in sorted(numeric))
        self._numbers = Numbers(cells, header.separator, found)
        # A cell that only says `FAILED` belongs to the same metric as its neighbours.
        self._unit_in_cells = {index: _first_unit(self.rows, index) for index in self._columns.values}
        settle_undecided(self._columns, self._headings, self.rows, self._numbers, found)
        self._flagged = self._flagged_failures()
        Doubts(self._headings, self.rows, self._columns, self._numbers, found.options).refuse_any()
        self._keys = self._param_keys()
        _mention_near_twins(self.distinct("name"), found)

    def _flagged_failures(self) -> dict[int, str]:
        """By line. A failed row takes a good row's flag, which is a parameter, so that the two are one series."""
        failures = {}
        for index in self._columns.params:
            heading = self._headings[index]
            good = next((row.cells[index] for row in self.rows if not flags_failure(heading, row.cells[index])), "")
            for row in self.rows:
                if flags_failure(heading, row.cells[index]):
                    failures[row.line] = f"{heading.text} is {row.cells[index]}"
                    row.cells[index] = good
        return failures

    def _param_keys(self) -> dict[int, str]:
        """Of columns with one key, the last stands for all, unless that would pool rows, as with `n` and `N`."""
        keys = {index: self._headings[index].key for index in self._columns.params}
        benchmarks = {self.benchmark(row): row for row in self.rows}
        merged = {
            (*labels[:2], *{key: row.cells[index] for index, key in keys.items()}.values())
            for labels, row in benchmarks.items()
        }
        if len(merged) == len(benchmarks):
            return keys
        alike = Counter(keys.values())
        keys |= {index: self._headings[index].text for index, key in keys.items() if alike[key] > 1}
        if len(set(keys.values())) < len(keys):
            raise PacelineError(f"two columns are both headed {alike.most_common(1)[0][0]!r}; rename one")
        return keys

    def cell(self, row: TableRow, role: str) -> str:
        return row.cells[self._columns.roles[role]] if role in self._columns.roles else ""

    def distinct(self, role: str) -> set[str]:
        return {self.cell(row, role) for row in self.rows} - {""}

    def benchmark(self, row: TableRow) -> tuple[str, ...]:
        """The cells that say what a row measured."""
        labels = (self.cell(row, role) for role in ("name", "metric"))
        return *labels, *(row.cells[index] for index in self._columns.params)

    def read_rows(self, rows: Iterable[TableRow], found: Collector, param_roles: tuple[str, ...] = ()) -> None:
        """Rows of one identity are its samples."""
        keys = self._keys | {
            self._columns.roles[role]: self._headings[self._columns.roles[role]].key for role in param_roles
        }
        series: dict[Identity, _Series] = {}
        for row in rows:
            params = {key: row.cells[index] for index, key in keys.items() if row.cells[index]}
            for index in self._columns.values:
                self._read_cell(row, index, params, series, found)
        for each in series.values():
            self._report(each, found)

    def _read_cell(
        self, row: TableRow, index: int, params: dict[str, str], series: dict[Identity, _Series], found: Collector
    ) -> None:
        cell = row.cells[index]
        quantity = parse_quantity(cell)
        unit = self._unit(row, index, quantity.unit if quantity else self._unit_in_cells[index], found)
        subject = self._subject(row, index, params, unit)
        status, message = self.cell(row, "status"), self.cell(row, "error")
        causes = [message] if is_message(message) else [text for text in (status, cell) if says_failed(text)]
        failure = next(iter(causes), self._flagged.get(row.line))
        if {cell.casefold(), status.casefold()} & SKIPPED:
            found.skip(subject)
        elif failure or quantity:
            role = self._headings[index].role
            each = series.setdefault(subject.identity, _Series(subject, index, role if role in STATISTICS else None))
            if each.column != index:
                both = " and ".join(repr(self._headings[column].text) for column in (each.column, index))
                raise PacelineError(f"the columns {both} would both be {subject}; choose with --column, or rename one")
            if failure:
                each.error = failure
            elif subject.unit != each.subject.unit:
                found.note(f"line {row.line}: {subject}: left out, since an earlier line has another unit")
            else:
                each.processes[self.cell(row, "process")].append(self._value(cell, unit))
                each.lines.append(row.line)
                each.summary = self._summary(row, unit) if index == self._columns.headline else None
        elif cell or index == self._columns.headline:
            found.note(f"line {row.line}: {subject}: left out {cell[:40]!r}, which is not a finite number")

    def _unit(self, row: TableRow, index: int, in_cell: str | None, found: Collector) -> str:
        heading = self._headings[index]
        is_main = index == self._columns.headline or "name" not in self._columns.roles
        unit = in_cell or heading.unit or (self.cell(row, "unit") if is_main else "") or found.options.unit
        if not unit and heading.role not in (None, "value") and self.cell(row, "metric").lower() in ("", "time"):
            found.mention("assumed seconds (if not, pass --unit) for the columns", heading.text)
            return SECONDS
        return unit or ""

    def _subject(self, row: TableRow, index: int, params: dict[str, str], unit: str) -> Subject:
        heading, stored = self._headings[index], parse_unit(unit).name
        better = _DIRECTIONS.get(self.cell(row, "better").casefold().replace("_", " ").partition(" ")[0])
        if "name" not in self._columns.roles:
            if not better and not parse_unit(unit).better and direction_in(heading.text) == "higher":
                better = "higher"
            return Subject(heading.label, params, metric_for(unit), stored, better)
        if index != self._columns.headline:
            return Subject(self.cell(row, "name"), params, heading.key, stored)
        metric = self.cell(row, "metric").lower()
        if not metric:
            metric = metric_for(unit) if heading.role or stored == SECONDS else heading.key
        return Subject(self.cell(row, "name"), params, metric, stored, better)

    def _value(self, cell: str, unit: str) -> float | None:
        """In stored units, since each cell may have a unit of its own."""
        if not (quantity := parse_quantity(cell)) or (number := self._numbers.value(quantity)) is None:
            return None
        return parse_unit(quantity.unit or unit).convert(number)

    def _summary(self, row: TableRow, unit: str) -> Summary | None:
        figures = {
            role: self._value(row.cells[index], self._headings[index].unit or unit)
            for role in STATISTICS
            if (index := self._columns.roles.get(role)) is not None
            and parse_unit(self._headings[index].unit or unit).name == parse_unit(unit).name
        }
        return summary_of(**figures) if figures else None

    def _report(self, series: _Series, found: Collector) -> None:
        groups = list(series.processes.values())
        if series.error:
            found.fail(series.subject, series.error)
        elif len(series.lines) == 1:
            found.add_figure(series.subject, groups[0][0], series.statistic or "value", series.summary)
        elif self._columns.undecided and not found.options.columns:
            heading = self._headings[self._columns.undecided[0]].text
            raise PacelineError(
                f"lines {series.lines[0]} and {series.lines[1]} are both {series.subject}; if the column {heading!r} "
                "tells them apart, pass it to --param, and if they are repeats, name the values with --column"
            )
        else:
            found.add_samples(series.subject, groups)


def _first_unit(rows: list[TableRow], index: int) -> str | None:
    return next((quantity.unit for row in rows if (quantity := parse_quantity(row.cells[index]))), None)


def _mention_near_twins(names: set[str], found: Collector) -> None:
    first: dict[str, str] = {}
    for name in sorted(names):
        if (twin := first.setdefault(normalize("NFKC", name).casefold().rstrip("."), name)) != name:
            found.mention("kept apart, though spelt almost alike", f"{twin} and {name}")
