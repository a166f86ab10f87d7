"""A run's Compare tables in the terminal."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from paceline.compare_table import Entry, Rank, Table, entries_of, lay_out
from paceline.evidence import Series
from paceline.text import last_line, printable
from paceline.wire import Result, ResultFile
from paceline_worker.display.terminal import print_blocks, shown

_STYLES: dict[Rank | None, str] = {"best": "best", "far": "far from best", "very far": "far from best"}


def print_pivot(file: ResultFile) -> None:
    tables = lay_out(entries_of([(index, Series.of(one), one.value) for index, one in enumerate(file.results)]))
    failures = [shown((f"{one.identity}: {last_line(one.error)}", "failure")) for one in file.results if one.error]
    print_blocks([*(list(_lines(table, file.results)) for table in tables), failures])


def _lines(table: Table, results: Sequence[Result]) -> Iterator[str]:
    grid, ranks, (name, _, metric) = table.grid, table.ranks(), table.series.identity

    def cell(entry: Entry | None) -> tuple[str, str]:
        if not entry:
            return "", ""
        style = "failure" if entry.value is None else _STYLES.get(ranks.get(entry.source), "")
        return table.text(results[entry.source]), style

    lines = [[(text, "heading") for text in [*grid.down, *map(table.heading, grid.columns)]]]
    for labels, entries in grid.lines.items():
        lines.append([*((label or "", "") for label in labels), *map(cell, map(entries.get, grid.columns))])

    title = name + ("" if metric == "time" else f" ({metric})")
    yield shown((f"{title}, in {table.label}" if table.label else title, "heading"))
    widths = [max(cell_len(printable(text)) for text, _ in column) for column in zip(*lines, strict=True)]
    for line in lines:
        gaps = [" " * (width - cell_len(printable(text))) for (text, _), width in zip(line, widths, strict=True)]
        padded = enumerate(zip(map(shown, line), gaps, strict=True))
        yield "  ".join(text + gap if index < len(grid.down) else gap + text for index, (text, gap) in padded)
