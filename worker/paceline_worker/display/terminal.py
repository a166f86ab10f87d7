"""Results and comparisons as tables on stdout, and notes on stderr."""

import os
import shutil
import statistics
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import click
from rich.cells import cell_len

from paceline.comparison import Comparison, Row, urgency
from paceline.forges.links import ForgeLinks
from paceline.rates import compare_rates, format_rates
from paceline.tallies import tallies
from paceline.text import last_line, printable, short_sha
from paceline.units import format_percent, format_value
from paceline.wire import Result, ResultFile
from paceline_worker.display.causes import cause_line
from paceline_worker.git import Repository

Cell = str | tuple[str, str]  # Text, or text and its key in _STYLES.

_QUIET_ROWS = 30  # Beyond this many, unchanged and added rows would push the others off the screen.
_STYLES: dict[str, dict[str, Any]] = {
    **{kind: {"fg": "red", "bold": True} for kind in ("failure", "regression")},
    **{kind: {"fg": "yellow"} for kind in ("suspect", "missing", "pending", "inconclusive")},
    **{kind: {"fg": "green"} for kind in ("improvement", "clean")},
    "best": {"fg": "green"},
    "far from best": {"fg": "red"},
    "heading": {"bold": True},
    "remark": {"dim": True},
}
_GAP = "  "
_WIDEST_NAME = 100  # In a pipe, a longer name shifts its own row rather than widening every row.
_PLAIN_SIGNS = str.maketrans("−–µ±→", "--u~>")


class TableRow(NamedTuple):
    cells: list[Cell]
    remark: str = ""
    cause: str = ""  # As `cause_line` made it.


def note(text: str) -> None:
    click.echo("\n".join(printable(line) for line in text.split("\n")), err=True)


def print_results(file: ResultFile) -> None:
    rows = [
        TableRow(_result_cells(result), last_line(result.error) or format_rates(result.rates))
        for result in file.results
    ]
    print_table([], ["Benchmark", "Value", "Spread", "Samples"], rows, [])


def print_comparison(comparison: Comparison, *, as_json: bool = False, every_row: bool = False) -> None:
    """A headline, the rows with those that need attention first, and what holds for all of them."""
    if as_json:
        click.echo(comparison.model_dump_json(indent=2).encode())
        return
    rows = sorted(comparison.rows, key=urgency)
    in_headline = comparison.status == "inconclusive"
    footer = [*comparison.doubts[in_headline:], *_baseline_notes(comparison), *comparison.notes]
    if comparison.awaiting:
        footer.append(f"Waiting for: {', '.join(comparison.awaiting)}.")
    for verdict in ("unchanged", "added"):
        if not every_row and (count := comparison.counts.get(verdict, 0)) > _QUIET_ROWS:
            in_doubt = {id(row) for row in [row for row in rows if row.verdict == verdict and row.doubt][:_QUIET_ROWS]}
            rows = [row for row in rows if row.verdict != verdict or id(row) in in_doubt]
            footer.append(f"{count - len(in_doubt):,} {verdict} rows are not shown.")

    places = [name for name in ("testbed", "suite") if len({getattr(row, name) for row in comparison.rows}) > 1]
    columns = ["Verdict", "Benchmark", "Base", "Head", "Change", "95% interval"]
    if not any(row.interval for row in rows):
        columns.pop()
    header: list[Cell] = [(_headline(comparison), comparison.status)]
    if (comparison.base, comparison.head) != ("base", "head"):  # Files need not name their commits.
        header.append(f"Base {short_sha(comparison.base)}, head {short_sha(comparison.head)}")
    forge = Repository().forge_links() if any(row.causes for row in rows) else ForgeLinks()
    table = [
        TableRow(_row_cells(row, places)[: len(columns)], _remark(row), cause_line(row, forge, comparison.head))
        for row in rows
    ]
    print_table(header, columns, table, footer)


def _result_cells(result: Result) -> list[Cell]:
    if not result.samples:
        return [str(result.identity), ("failed", "failure"), "", ""]
    spread = "–"
    if len(result.samples) >= 4 and result.value:
        low, _, high = statistics.quantiles(result.samples, method="inclusive")
        spread = "±" + format_percent((high - low) / 2 / result.value)
    return [str(result.identity), format_value(result.value, result.unit), spread, f"{len(result.samples):,}"]


def _headline(comparison: Comparison) -> str:
    counts = [each.text for each in tallies(comparison)]
    headline = f"{comparison.status.capitalize()}: {', '.join(counts) or 'no results'}"
    if unmeasured := comparison.unmeasured_count:
        headline += f"; {unmeasured:,} could not be measured"
    if comparison.status == "inconclusive" and comparison.doubts:
        headline += f". {comparison.doubts[0]}"
    return headline


def _baseline_notes(comparison: Comparison) -> Iterator[str]:
    for baseline in comparison.baselines:
        place = f"{baseline.testbed}/{baseline.suite}"
        if baseline.commit is None:
            yield f"{place}: neither the base nor any ancestor of it was measured."
        elif not baseline.exact:
            yield f"{place}: the base was not measured, so its ancestor {short_sha(baseline.commit)} stands in."


def _row_cells(row: Row, places: Sequence[str]) -> list[Cell]:
    place = "/".join(getattr(row, name) for name in places)
    style = "" if row.excused else row.verdict
    return [
        (f"{row.label} ({row.caveat})" if row.caveat else row.label, style),
        f"{place}: {row.identity}" if place else str(row.identity),
        format_value(row.base, row.unit),
        "failed" if row.error else format_value(row.head, row.unit),
        (row.change_text.figure, style),
        row.change_text.range or "–",
    ]


def _remark(row: Row) -> str:
    return "; ".join(filter(None, [compare_rates(row.rates), _why(row)]))


def _why(row: Row) -> str:
    if row.verdict == "unchanged" and not row.unresolved and row.typical_change is None:
        return ""
    error = last_line(row.error)
    return row.reason if error[:40] in row.reason else f"{row.reason}: {error}"


def print_table(
    header: Sequence[Cell], columns: Sequence[str], rows: Sequence[TableRow], footer: Sequence[Cell]
) -> None:
    blocks = [list(map(shown, header)), list(_table(columns, rows)) if rows else [], list(map(shown, footer))]
    print_blocks(blocks)


def print_blocks(blocks: Sequence[Sequence[str]]) -> None:
    """Lines that `shown` made, with an empty one between blocks."""
    output = "\n\n".join("\n".join(line.rstrip() for line in block) for block in blocks if block)
    encoding = sys.stdout.encoding or "utf-8"
    if not encoding.lower().startswith("utf"):
        output = output.translate(_PLAIN_SIGNS)
    print(output.encode(encoding, "replace").decode(encoding), flush=True)


def _table(columns: Sequence[str], rows: Sequence[TableRow]) -> Iterator[str]:
    """Rows, each with a remark. Names are never cut, and in a pipe a row is one line, so that it can be searched.

    rich's tables would fold names in the middle, and take seconds over a few thousand rows.
    """
    rows = [TableRow([(column, "heading") for column in columns]), *rows]
    sizes = [[cell_len(printable(cell if isinstance(cell, str) else cell[0])) for cell in row.cells] for row in rows]
    widths = [max(column) for column in zip(*sizes, strict=True)]
    name = columns.index("Benchmark")
    on_terminal = sys.stdout.isatty()
    others = sum(widths) - widths[name] + len(_GAP) * (len(widths) - 1)
    room = shutil.get_terminal_size().columns - others if on_terminal else _WIDEST_NAME
    widths[name] = max(size[name] for size in sizes if size[name] <= max(room, len("Benchmark")))
    indent = " " * sum(width + len(_GAP) for width in widths[:name])

    for (cells, remark, cause), size in zip(rows, sizes, strict=True):
        padded = [
            shown(cell) + " " * (width - used) if column <= name else " " * (width - used) + shown(cell)
            for column, (cell, width, used) in enumerate(zip(cells, widths, size, strict=True))
        ]
        if not on_terminal:
            yield _GAP.join([*padded, ". ".join(filter(None, [printable(remark), cause]))])
            continue
        if size[name] > widths[name]:
            yield _GAP.join(padded[: name + 1])
            padded[: name + 1] = [indent + " " * widths[name]]
        yield _GAP.join(padded)
        if remark:
            yield (indent or _GAP) + shown((remark, "remark"))
        if cause:
            yield (indent or _GAP) + cause


def shown(cell: Cell) -> str:
    text, kind = (cell, "") if isinstance(cell, str) else cell
    if kind in _STYLES and sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        return click.style(printable(text), **_STYLES[kind])
    return printable(text)
