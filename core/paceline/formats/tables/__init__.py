"""CSV, as people and spreadsheets save it."""

from paceline.errors import PacelineError
from paceline.formats.collector import Collector
from paceline.formats.source import Source
from paceline.formats.tables.grid import find_header
from paceline.formats.tables.table import Table


def recognises(source: Source) -> bool:
    return not source.text.lstrip().startswith(("{", "[")) and find_header(source.text) is not None


def read(source: Source, found: Collector) -> None:
    table = Table(source.text, found)
    commits, dates = table.distinct("commit"), table.distinct("date")
    if len(commits) > 1 or (not commits and len({date.replace("T", " ").partition(" ")[0] for date in dates}) > 1):
        raise PacelineError("the table holds several commits or days; load such a history with `paceline import`")
    several_testbeds = len(table.distinct("testbed")) > 1
    if several_testbeds:
        found.note("the table holds several testbeds, which were kept apart by a parameter")
    table.read_rows(table.rows, found, ("testbed",) if several_testbeds else ())
