"""A CSV file with a date for each row."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from pydantic import ValidationError

from paceline.errors import PacelineError
from paceline.formats.collector import Collector
from paceline.formats.source import Source
from paceline.formats.tables.grid import TableRow
from paceline.formats.tables.table import Table
from paceline.wire import Commit
from paceline_worker.importing.dates import parse_dates
from paceline_worker.importing.history import ImportedHistory, ImportOptions, commit_at

Dated = tuple[datetime, TableRow]

_SPREADSHEET_NUMBER = re.compile(r"\d[.,]\d+E\+\d+")


def read(source: Source, options: ImportOptions) -> ImportedHistory:
    history = ImportedHistory("CSV", groups_are="testbed", groups_are_named=True)
    whole = Collector(options.reading)
    table = Table(source.text, whole, is_history=True)
    history.advice += whole.notes
    if not (dates := table.distinct("date")):
        raise PacelineError("the table has no column of dates; give it one headed `date`")
    times = parse_dates(dates, options.date_format)

    days: dict[tuple[object, ...], list[Dated]] = defaultdict(list)
    for row in table.rows:
        if time := times.get(cell := table.cell(row, "date")):
            days[time.date(), *(table.cell(row, role) for role in ("commit", "testbed", "branch"))].append((time, row))
        else:
            history.notes.append(f"line {row.line}: left out, since {cell[:40]!r} is not a date (see --date-format)")
    for dated in days.values():
        for run in _runs(sorted(dated), table):
            _add_run(run, table, history, options)
    return history


def _runs(day: list[Dated], table: Table) -> Iterator[list[Dated]]:
    """With no commit to tell, a new run begins when a benchmark is measured again later in the day."""
    run: list[Dated] = []
    measured: dict[tuple[str, ...], datetime] = {}
    for time, row in day:
        benchmark = table.benchmark(row)
        if not table.cell(row, "commit") and measured.get(benchmark, time) != time:
            yield run
            run, measured = [], {}
        measured[benchmark] = time
        run.append((time, row))
    yield run


def _add_run(run: list[Dated], table: Table, history: ImportedHistory, options: ImportOptions) -> None:
    time, first = run[0]
    sha = table.cell(first, "commit")
    try:
        commit = Commit(sha=sha, time=time) if sha and not _SPREADSHEET_NUMBER.fullmatch(sha) else commit_at(time)
    except ValidationError:
        commit = commit_at(time)
    if sha and commit.sha.lower() != sha.lower():
        history.notes.append(f"line {first.line}: {sha[:80]!r} cannot name a commit, so its date stands in")
    found = Collector(options.reading)
    found.started = time
    table.read_rows((row for _, row in run), found)
    history.add(f"line {first.line}", found, commit, table.cell(first, "testbed"), table.cell(first, "branch") or None)
