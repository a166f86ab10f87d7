"""The tables of Triton's `perf_report`, as `save_path` writes them and as `print_data` prints them.

A row is one point of the inputs. A column for each provider follows them, headed in newer versions with the y label.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from paceline.errors import PacelineError
from paceline.formats.collector import Collector, Subject, metric_for
from paceline.formats.fields import as_number
from paceline.formats.source import Source
from paceline.formats.tables.columns import named_columns
from paceline.formats.tables.grid import TableHeader, early_rows
from paceline.formats.tables.headings import Heading, parse_heading
from paceline.formats.tables.inputs import may_name_an_input
from paceline.formats.tables.quantities import parse_quantity
from paceline.formats.tables.tool_table import ToolTable
from paceline.units import direction_in, is_memory_in_use, parse_unit

_LABELLED = re.compile(r"(.+?) \(((?:[^()]|\([^()]*\))*)\)")
_PROVIDER = re.compile(r"triton|torch|cublas|cudnn|cutlass|rocblas|cuda|naive|flash|liger|eager|compile", re.IGNORECASE)
_DIMENSION = re.compile(r"[A-Za-z]|[A-Z]+_[A-Z_]+|(?i:batch|causal|seq\w*|\w*dim|\w*heads?)")
_COMPARISON = re.compile(r"(?:diff|ratio|speed.?up)(?![a-z])", re.IGNORECASE)
_FIXED_POINT = re.compile(r"-?\d+[.,](?:\d|\d{6})")
_FIRST_ROW = re.compile(r"0 +\S+ +\S")
_CELL = re.compile(r"\S+")


@dataclass(frozen=True)
class _Report:
    plot: str
    headings: list[Heading]
    rows: list[list[object]]  # Numbers where they can be read, else text.


def recognises(source: Source) -> bool:
    return bool(_csv_header(source) or any(_printed_at(source.lines, index) for index in range(len(source.lines))))


def read(source: Source, found: Collector) -> None:
    if not (reports := list(_printed(source))):
        table = ToolTable(source, _csv_header(source, is_named=True), lambda _: True, found)
        reports = [_Report("", table.headings, [list(map(table.number, row.cells)) for row in table.rows])]
        found.note("the CSV does not name its plot; upload several in one command, or give each a --suite of its own")
    samples: dict[object, tuple[Subject, list[object]]] = {}
    for report in reports:
        for subject, value in _points(report, found):
            samples.setdefault((report.plot, subject.identity), (subject, []))[1].append(value)
    for subject, values in samples.values():
        found.add_samples(subject, [values])


def _csv_header(source: Source, is_named: bool = False) -> TableHeader | None:
    """A header with nothing that the general reader knows, over numbers, and with marks of Triton's."""
    above: dict[str, tuple[int, list[str]]] = {}
    for separator, (line, cells) in early_rows(source.log):
        if not "".join(cells).strip("-"):
            continue
        start, titles = above.get(separator, (0, []))
        above[separator] = line, cells
        if len(titles) != len(cells) or any(map(parse_quantity, titles)) or not any(map(parse_quantity, cells[1:])):
            continue
        headings = [parse_heading(title) for title in titles]
        if any(heading.role not in (None, "unused") for heading in headings):
            continue
        titles = [heading.text for heading in headings]
        if not _labelled(titles) and any(parse_unit(heading.unit or "").better for heading in headings[1:]):
            continue  # Each column has a unit of its own.
        has_providers = any(_PROVIDER.search(title) and not direction_in(_split(title)[0]) for title in titles)
        is_fixed_point = all(map(_FIXED_POINT.fullmatch, cells))
        if is_named or has_providers or is_fixed_point or (parse_quantity(cells[0]) and len(_labelled(titles)) > 1):
            return TableHeader(separator, start, headings)
    return None


def _printed_at(lines: Sequence[str], index: int) -> bool:
    """The plot's name, a line of headings, and rows that pandas has numbered."""
    if not lines[index].rstrip().endswith(":") or index + 2 >= len(lines):
        return False
    header, first = lines[index + 1].rstrip(), lines[index + 2].rstrip()
    return (
        header.startswith(" ")
        and bool(_FIRST_ROW.match(first))
        and len(header.rstrip(" \\")) == len(first.rstrip(" \\"))
    )


def _printed(source: Source) -> Iterator[_Report]:
    lines = source.lines
    for index in (index for index in range(len(lines)) if _printed_at(lines, index)):
        header, rows = lines[index + 1], list[list[object]]()
        ends = [cell.end() for cell in _CELL.finditer(lines[index + 2])]
        titles = [header[start:end].strip() for start, end in pairwise(ends)]  # Columns are aligned to the right.
        for number in range(index + 2, len(lines)):
            label, *cells = lines[number].split() or [""]
            if label not in (str(len(rows)), "..", "..."):
                break
            if number == len(lines) - 1 and len(lines[number]) < ends[-1]:
                raise source.cut_off()
            if len(cells) != len(titles) or "..." in cells or "\\" in header or not all(titles):
                raise PacelineError(f"line {number + 1}: the printed table is not whole; pass save_path to its `run`")
            rows.append([cell if (value := as_number(cell)) is None else value for cell in cells])
        yield _Report(lines[index].strip().removesuffix(":"), list(map(parse_heading, titles)), rows)


def _points(report: _Report, found: Collector) -> Iterator[tuple[Subject, object]]:
    report = _without_comparisons(report, found)
    options, labelled = found.options, _labelled([heading.text for heading in report.headings])
    inputs = _inputs(report, labelled, options.params)
    for index, heading in enumerate(report.headings):
        is_wanted = heading.is_among(options.columns) if options.columns else heading.text and not _is_remark(heading)
        if index in inputs or not is_wanted:
            continue
        name, label = _split(heading.text) if heading.text in labelled else (heading.text, "")
        unit = _unit_in(label) or options.unit or label
        better = parse_unit(unit).better or direction_in(unit) or direction_in(label)
        if not unit and not options.better:
            raise PacelineError(
                f"the column {heading.text!r} names no unit, so it may hold times or rates; "
                "pass the plot's y label to --unit, as in --unit GB/s or --unit ms"
            )
        exact = False if is_memory_in_use(f"{label} {report.plot}") else None
        for row in report.rows:
            params = {report.headings[column].text: _as_input(row[column]) for column in inputs}
            subject = Subject(name, params, metric_for(unit), unit, better, exact, context={"plot": report.plot})
            yield subject, row[index]


def _without_comparisons(report: _Report, found: Collector) -> _Report:
    """A last column that compares two providers is not in their unit, and is no input."""
    last = report.headings[-1]
    if len(report.headings) < 4 or not _COMPARISON.match(last.text) or last.is_among(found.options.columns):
        return report
    found.mention("left out the columns that compare others", last.text)
    return _without_comparisons(_Report(report.plot, report.headings[:-1], [row[:-1] for row in report.rows]), found)


def _is_remark(heading: Heading) -> bool:
    return heading.key.startswith(("note", "comment", "remark"))


def _split(title: str) -> tuple[str, str]:
    """A heading's provider and y label."""
    labelled = _LABELLED.fullmatch(title[:300])
    return (labelled[1], labelled[2]) if labelled else (title, "")


def _labelled(titles: Sequence[str]) -> list[str]:
    """The headings that share the y label, which the last one has. `Triton (FP16)` is a provider's whole name."""
    last = next((title for title in reversed(titles) if title.endswith(")")), "")
    label = _split(last)[1]
    shared = [title for title in titles if title.endswith(f" ({label})")]
    if any(_PROVIDER.search(title) for title in titles if title not in shared):
        return []
    is_label = _unit_in(label) or direction_in(label) or len(shared) > 1 or not label
    return shared[len(shared) == len(titles) :] if is_label else []


def _unit_in(label: str) -> str:
    """`ms` in `Runtime (ms)`, and `TFLOPS` in `TFLOPS (larger is better)`."""
    parts = [part.strip() for part in re.split(r"[()\[\],]", label)]
    known = (part for part in [*parts, *label.split()] if parse_unit(part).better or "flop" in part.lower())
    return next(known, "")


def _inputs(report: _Report, labelled: list[str], named: Sequence[str]) -> list[int]:
    headings = report.headings
    if named:
        return named_columns(named, headings)
    if labelled:
        return [
            index for index, each in enumerate(headings) if each.text not in ("", *labelled) and not _is_remark(each)
        ]
    inputs = [0 if headings[0].text else 1]
    if _PROVIDER.search(headings[inputs[0]].text):
        raise PacelineError("the table does not begin with its inputs; name each with --param")
    for index in range(inputs[0] + 1, len(headings) - 1):
        text, cells = headings[index].text, [row[index] for row in report.rows]
        has_text = all(isinstance(cell, str) and cell.lower() != "nan" for cell in cells)
        if _PROVIDER.search(text) and not has_text:
            break
        if has_text or _DIMENSION.fullmatch(text) or may_name_an_input(text):
            inputs.append(index)
        elif _has_measured_digits(cells):
            break
        else:
            raise PacelineError(f"the column {text!r} may be an input or a provider; name each input with --param")
    return inputs


def _has_measured_digits(cells: list[object]) -> bool:
    return any(isinstance(cell, float) and round(cell, 2) != cell for cell in cells)


def _as_input(cell: object) -> str:
    """pandas writes the 4096 that a benchmark was given as 4096.000000."""
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell or "")
