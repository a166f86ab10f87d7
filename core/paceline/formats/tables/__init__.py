"""CSV, as people and spreadsheets save it."""

from collections.abc import Collection

from paceline.errors import PacelineError
from paceline.formats.collector import Collector
from paceline.formats.source import Source
from paceline.formats.tables.columns import day_of
from paceline.formats.tables.grid import find_header
from paceline.formats.tables.table import Table


def recognises(source: Source) -> bool:
    return not source.text.lstrip().startswith(("{", "[")) and find_header(source.text) is not None


def has_columns(source: Source, named: Collection[str]) -> bool:
    header = find_header(source.text, named)
    return bool(header and any(heading.is_among(named) for heading in header.headings))


def read(source: Source, found: Collector) -> None:
    table = Table(source.without_crashes(source.text), found)
    commits, dates = table.distinct("commit"), table.distinct("date")
    if len(commits) > 1 or (not commits and len(set(map(day_of, dates))) > 1):
        raise PacelineError("the table holds several commits or days; load such a history with `paceline import`")
    varying = tuple(role for role in ("testbed", "branch") if len(table.distinct(role)) > 1)
    for role in varying:
        found.note(f"the table's rows differ in their {role}, and were kept apart by a parameter")
    table.read_rows(table.rows, found, varying)
