"""Google Benchmark's console and CSV output, as the rows that its JSON would have."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from paceline.formats.collector import Collector
from paceline.formats.fields import as_number
from paceline.formats.google_benchmark.rows import Row
from paceline.formats.source import Source
from paceline.formats.tables.tool_table import ToolTable, find_tool_header
from paceline.units import parse_unit

_CSV_MARKS = ("name", "iterations", "real_time", "cpu_time", "time_unit", "error_occurred")
_CSV_TEXTS = ("name", "time_unit", "label", "error_occurred", "error_message")
_CSV_FIELDS = (*_CSV_MARKS, "bytes_per_second", "items_per_second", "label", "error_message")
_HEADER = re.compile(r"Benchmark\s+Time\s+CPU\s+Iterations\b(.*)")
_EXECUTABLE = re.compile(r"Running (\S{1,2000})$")
_TIMES = re.compile(r"\s([-+.\de]{1,30}) (ns|us|ms|s)\s+([-+.\de]{1,30}) \2\s+(\d+)(?!\S)")
_NO_TIMES = re.compile(r"\s(ERROR OCCURRED|SKIPPED): '(.*)")
_COUNTER = re.compile(r"(-?[\d.]{1,30}(?:e[-+]\d+)?)([kKMGTPEmunpfa]?)(i?)(?:/s|s)?")
_POWERS = {"K": 1} | {prefix: power for power, prefix in enumerate("afpnum kMGTPE", -6)}


def recognises(source: Source) -> bool:
    return _is_console(source) or bool(find_tool_header(source, _CSV_MARKS))


def rows_of(source: Source, found: Collector) -> list[Row]:
    rows = list(_console_rows(source, found) if _is_console(source) else _csv_rows(source, found))
    _mark_aggregates(rows)
    return rows


def _is_console(source: Source) -> bool:
    return any(_HEADER.match(line.lstrip()) for line in source.lines)


def _csv_rows(source: Source, found: Collector) -> Iterator[Row]:
    header = find_tool_header(source, _CSV_MARKS, _CSV_FIELDS)
    header = header and replace(header, short_width=len(_CSV_FIELDS))  # An error's row has no cells for counters.
    table = ToolTable(source, header, lambda heading: heading not in _CSV_TEXTS, found)
    for line in table.rows:
        row: Row = {}
        for heading, cell in zip(table.headings, line.cells, strict=True):
            if cell:
                key = heading.label if heading.label in _CSV_FIELDS else heading.text
                row[key] = cell if key in _CSV_TEXTS else table.number(cell)
        if outcome := row.pop("error_occurred", "").lower():
            row["error_occurred" if outcome == "true" else "skipped"] = True
        if "iterations" in row or outcome:  # Complexity rows have none.
            yield row


def _console_rows(source: Source, found: Collector) -> Iterator[Row]:
    # Before version 1.8, `G` stands for `Gi` in the rate of bytes.
    marks_binary = bool(re.search(r"\d[KMGT]i/s", source.log))
    names = _short_names({running[1] for line in source.lines if (running := _EXECUTABLE.match(line.strip()))})
    executable, invocation, columns = "", 0, list[str]()
    for number, line in enumerate(map(str.strip, source.lines), 1):
        row: Row = {"executable": executable, "invocation": str(invocation), "rounded": True}
        if header := _HEADER.match(line):
            invocation += 1
            columns = [word for word in header[1].split() if word != "UserCounters..."]
        elif running := _EXECUTABLE.match(line):
            executable = names[running[1]]
        elif not invocation:
            continue
        elif outcome := _NO_TIMES.search(line):
            row["error_occurred" if outcome[1] == "ERROR OCCURRED" else "skipped"] = True
            yield row | {"name": line[: outcome.start()].strip(), "error_message": outcome[2].removesuffix("'")}
        elif times := _TIMES.search(line):
            row |= {"name": line[: times.start()].strip(), "time_unit": times[2], "iterations": times[4]}
            row |= {"real_time": times[1], "cpu_time": times[3]}
            if as_number(times[1]) == 0 and parse_unit(times[2]).factor > 1e-9 and "_stddev" not in row["name"]:
                found.mention("rounded to 0 by the console (--benchmark_out keeps every digit)", row["name"][:200])
            yield _counters(line[times.end() :].split(), columns, marks_binary) | row
        elif number == len(source.lines) and re.search(r"\S\s{2,}[\d.]", line) and not re.search("_BigO|_RMS|%", line):
            raise source.cut_off()


def _short_names(paths: set[str]) -> dict[str, str]:
    """Each path without its folders, but for those that tell it from a namesake."""
    namesakes: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for path in paths:
        parts = re.split(r"[/\\]", path.removeprefix("./"))
        namesakes[parts[-1]][path] = parts
    names: dict[str, str] = {}
    for own in namesakes.values():
        folders = zip(*(parts[:-1] for parts in own.values()), strict=False)
        shared = len(list(takewhile(lambda level: len(set(level)) == 1, folders)))
        names |= {path: "/".join(parts[shared:]) for path, parts in own.items()}
    return names


def _counters(words: list[str], columns: list[str], marks_binary: bool) -> Row:
    """What follows the iterations: counters, which are named here or in the header, and then the label."""
    counters: Row = {}
    for index, word in enumerate(words):
        name, _, text = (columns[index], "", word) if index < len(columns) else word.rpartition("=")
        if not name or not (counter := _COUNTER.fullmatch(text)) or (number := as_number(counter[1])) is None:
            return counters | {"label": " ".join(words[index:])}
        power = _POWERS[counter[2] or " "]
        is_binary = power > 0 and (counter[3] or (name == "bytes_per_second" and not marks_binary))
        counters[name] = number * (1024 if is_binary else 1000) ** power
    return counters


def _mark_aggregates(rows: list[Row]) -> None:
    """Only a suffix marks one. Each repeated benchmark has a `_stddev`, whose iterations count the repetitions."""
    names = [(row.get("executable"), row.get("name", "")) for row in rows]
    counts = {name: row.get("iterations") for name, row in zip(names, rows, strict=True)}
    families: dict[object, int] = {}
    seen: Counter[object] = Counter()
    for (executable, name), row in zip(names, rows, strict=True):
        stem = name.rpartition("_")[0]
        is_repeated = (executable, f"{name}_stddev") in counts
        is_aggregate = not is_repeated and counts.get((executable, f"{stem}_stddev"), "") == row.get("iterations")
        row["run_type"] = "aggregate" if is_aggregate else "iteration"
        # Rows of one name are repetitions, or come from further invocations. Otherwise they are namesakes.
        place = row.pop("invocation", None), name
        seen[place] += not (is_aggregate or is_repeated or "iterations" not in row)
        row["family_index"] = families.setdefault((executable, max(seen[place], 1)), len(families))
