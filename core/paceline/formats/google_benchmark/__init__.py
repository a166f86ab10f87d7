"""Google Benchmark's JSON, CSV and console output. The last two are turned into the rows of the first."""

from paceline.formats.collector import Collector
from paceline.formats.fields import as_list, as_object, as_time
from paceline.formats.google_benchmark import printed
from paceline.formats.google_benchmark.rows import read_rows
from paceline.formats.source import Source

__all__ = ["read", "read_rows", "recognises"]


def recognises(source: Source) -> bool:
    document = as_object(source.json)
    rows = as_list(document.get("benchmarks"))
    if "benchmarks" in document:
        return "context" in document or any("real_time" in as_object(row) for row in rows)
    return printed.recognises(source)


def read(source: Source, found: Collector) -> None:
    document = as_object(source.json)
    if "benchmarks" not in document:
        read_rows(printed.rows_of(source, found), found)
        return
    found.started = as_time(as_object(document.get("context")).get("date"), zone_needed=True)
    read_rows([as_object(row) for row in as_list(document.get("benchmarks"))], found)
