"""A run's Compare tables, with each result's ratio to a reference. The run's page, its CSV and the API all ask here."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, Field, StringConstraints

from paceline import compare_table
from paceline.change_text import ChangeText
from paceline.compare_table import Entry, Rank, Table
from paceline.pivots import Value
from paceline.stats import within_run
from paceline.stats.within_run import Basis, Outcome
from paceline.text import last_line, printable
from paceline.units import Better
from paceline.wire import Identity, Label, Result, Text
from paceline_app.analysis import series
from paceline_app.analysis.series import LocatedSeries
from paceline_app.errors import InvalidError
from paceline_app.store import catalog, commits, results, runs, streams, trunk
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project
from paceline_app.store.runs import StoredRun

_HISTORY = 30  # Trunk's commits, for the noise of a ratio.
_MOST_RUNS = 32  # Of each, with its files, shards and repeats.


class TableChoices(BaseModel):
    q: Text = Field("", description="Only the results whose name, params or metric hold each of these words.")
    across: Label | None = Field(
        None, description="The parameter in columns. Default: `description`, or one that fits."
    )
    reference: Annotated[str, StringConstraints(max_length=5000)] | None = Field(
        None, description="A parameter's value that the others are divided by, such as `env=master`."
    )
    colour: Literal["column", "row", "none"] = Field("column", description="Among which cells the best is sought.")
    figures: Literal["significant", "all"] = "significant"


class RatioReport(BaseModel):
    reference_value: float
    change: float | None = Field(description="value / reference_value − 1.")
    interval: tuple[float, float] | None = Field(description="The 95% interval of `change`.")
    outcome: Outcome = Field(description="`same` is within the floor. `unclear` is what the evidence cannot tell.")
    basis: Basis = Field(description="What the interval rests on.")
    repeats: int = Field(description="How many of trunk's runs, or how many rounds.")
    words: str


class CellReport(BaseModel):
    key: str = Field(description="Names the series in the dashboard's addresses.")
    name: str = Field(description="The series' own, which may hold arguments.")
    params: dict[str, str] = Field(description="With those arguments.")
    value: float | None = Field(description="In the table's `unit`; null for a failure.")
    text: str = Field(description="In its `shown_unit`.")
    rank: Rank | None = Field(description="Against the best of its column or row. It is no test.")
    error: str | None
    is_reference: bool
    ratio: RatioReport | None


class TableLineReport(BaseModel):
    params: dict[str, str]
    cells: list[CellReport | None] = Field(description="One for each of the table's `columns`.")


class TableReport(BaseModel):
    name: str
    metric: str
    unit: str
    shown_unit: str
    better: Better
    across: str | None
    columns: list[str | None] = Field(description="The values of `across`; null for the results that lack it.")
    rows: list[TableLineReport]


class Line(NamedTuple):
    table: Table
    labels: tuple[Value, ...]


class Filled(NamedTuple):
    """Some lines of one table."""

    table: Table
    report: TableReport


def wording(value: float, ratio: RatioReport, unit: str, better: Better) -> ChangeText:
    """What the evidence cannot tell is only higher or lower: without its unit, nothing is called slower."""
    needs_unit = ratio.outcome in ("worse", "better") or ratio.reference_value <= 0 or value < 0
    return ChangeText(ratio.change, unit if needs_unit else "", better, ratio.interval, ratio.reference_value, value)


@dataclass(frozen=True)
class _Reference:
    parameter: str
    value: str
    partners: dict[int, int]  # By a result's column, that of its reference.


class RunTables:
    """The layout comes from the run's values alone. Samples and history are read only for the lines that are shown."""

    def __init__(self, connection: Connection, project: Project, run: StoredRun) -> None:
        self._connection, self._project, self._run = connection, project, run
        self._stream = streams.get(connection, run.stream_id)
        self._catalog = known = catalog.of_runs(connection, self._stream, [run])
        matrix = results.matrix(connection, known, [[run]])
        values, failed = matrix.values[0].tolist(), matrix.failed[0].tolist()
        columns = np.flatnonzero(matrix.failed[0] | ~np.isnan(matrix.values[0])).tolist()
        found = [(column, known.series[column], None if failed[column] else values[column]) for column in columns]
        self.entries = [entry for entry in compare_table.entries_of(found) if entry.params]

    @cached_property
    def tables(self) -> list[Table]:
        return compare_table.lay_out(self.entries)

    def lines(self, choices: TableChoices) -> list[Line]:
        words = choices.q.lower().split()
        named = (
            (each, f"{each.series.identity} {self._catalog.series[each.source].identity}") for each in self.entries
        )
        matching = (each for each, text in named if series.matches(words, text))
        tables = compare_table.lay_out(matching, choices.across) if words or choices.across else self.tables
        return [Line(table, labels) for table in tables for labels in table.grid.lines]

    def filled(self, lines: Sequence[Line], choices: TableChoices) -> list[Filled]:
        """These lines' cells. Raises an InvalidError when no result has the reference."""
        reference = self._reference(choices.reference) if choices.reference else None
        shown = [entry.source for table, labels in lines for entry in table.grid.lines[labels].values()]
        pairs = {own: reference.partners[own] for own in shown if own in reference.partners} if reference else {}
        loaded = results.load(self._connection, self._catalog, [self._run], [*shown, *pairs.values()]) if shown else {}
        by_column = {column: found[0] for column, found in loaded.items()}
        ratios = dict(self._ratios(pairs, by_column, len(reference.partners))) if reference and pairs else {}

        def cell(table: Table, entry: Entry, rank: Rank | None) -> CellReport:
            result = by_column[entry.source]
            return CellReport(
                key=LocatedSeries(self._stream, self._catalog, entry.source).key,
                name=result.name,
                params=dict(entry.params),
                value=entry.value,
                text=table.text(result, trimmed=choices.figures == "significant"),
                rank=rank,
                error=last_line(result.error) or None,
                is_reference=reference is not None and entry.params.get(reference.parameter) == reference.value,
                ratio=ratios.get(entry.source),
            )

        found = []
        for _, group in groupby(lines, key=lambda line: id(line.table)):
            (table, *_), its_lines = zip(*group, strict=True)
            grid, ranks = table.grid, {} if choices.colour == "none" else table.ranks(choices.colour)
            rows = [
                TableLineReport(
                    params={name: value for name, value in zip(grid.down, labels, strict=True) if value is not None},
                    cells=[
                        cell(table, entry, ranks.get(entry.source)) if entry else None
                        for entry in map(grid.lines[labels].get, grid.columns)
                    ],
                )
                for labels in its_lines
            ]
            found.append(Filled(table, _report(table, rows)))
        return found

    def _reference(self, text: str) -> _Reference:
        # A name and a value may both hold "=", so the text is matched whole.
        params = (param for entry in self.entries for param in entry.series.identity.params)
        if not (param := next((param for param in params if "=".join(param) == text), None)):
            problem = (
                f"no result of run {self._run.id} has {printable(text, 200)}; give a parameter and one of its values"
            )
            raise InvalidError.at("reference", problem)
        parameter, value = param
        measured = {entry.series.identity: entry for entry in self.entries if entry.value is not None}
        partners = {}
        for (name, _, metric), entry in measured.items():
            partner = measured.get(Identity.of(name, {**entry.params, parameter: value}, metric))
            if partner and partner is not entry and partner.series[1:3] == entry.series[1:3]:  # Unit and direction.
                partners[entry.source] = partner.source
        return _Reference(parameter, value, partners)

    def _ratios(
        self, pairs: Mapping[int, int], by_column: Mapping[int, Result], family: int
    ) -> Iterator[tuple[int, RatioReport]]:
        """`family` counts the whole run's ratios, so that no outcome depends on the page or on the search."""
        columns = sorted(by_column)
        history = dict(zip(columns, self._history(columns), strict=True))
        policy, stream = self._project.settings.policy, self._stream
        for own, other in pairs.items():
            result, reference = by_column[own], by_column[other]
            value, base, unit, better = result.value or 0, reference.value or 0, result.unit, result.direction
            floor = policy.floor_for(stream.testbed, stream.suite, result.identity, [result.floor], [reference.floor])
            earlier = list(zip(history[own], history[other], strict=True))
            found = within_run.difference(result, reference, earlier, floor, family)
            change = ChangeText.between(base, value, unit, better).change
            ratio = RatioReport(reference_value=base, change=change, words="", **found._asdict())
            ratio.words = str(wording(value, ratio, unit, better))
            yield own, ratio

    def _history(self, columns: Sequence[int]) -> list[list[float]]:
        """For each column, its values in trunk's other runs: up to this commit, or else at trunk's first commits."""
        connection, project, run = self._connection, self._project, self._run
        commit = commits.find(connection, project.id, run.pull_base or run.sha)
        bounds, slots = [trunk.up_to(commit)] if commit else [], self._catalog.slots_of(columns)
        measured = trunk.measured(connection, project, run.stream_id, *bounds, last=_HISTORY + 1, slots=slots)
        if commit and len(measured) <= _HISTORY:
            measured = trunk.measured(connection, project, run.stream_id, first=_HISTORY + 1, slots=slots)
        groups = [group for each in measured for group in runs.by_host(each.runs[-_MOST_RUNS:]) if run not in group]
        values: list[list[float]] = results.matrix(connection, self._catalog, groups, columns).values.T.tolist()
        return values


def _report(table: Table, rows: list[TableLineReport]) -> TableReport:
    (name, _, metric), unit, better, _ = table.series
    about = {"name": name, "metric": metric, "unit": unit, "shown_unit": table.label, "better": better}
    return TableReport(**about, across=table.grid.across, columns=table.grid.columns, rows=rows)
