"""Every row, in a folded table for each testbed. When they do not all fit, the least important go."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from paceline.comparison import Row
from paceline.rates import compare_rates
from paceline.units import SECONDS, format_value
from paceline_report.comment import markdown
from paceline_report.comment.context import CommentContext, HeadSummary
from paceline_report.comment.groups import amount, head_amount

_SHORTEST_LINE = 35
_FRAME = 400  # Bytes around one testbed's rows, apart from its name.
_STATISTICS = ("Max", "Mean", "Ops/s")


def full_tables(context: CommentContext, rows: Sequence[Row], room: int) -> list[str]:
    """A table for each testbed, in `room` bytes. `rows` are in order of urgency."""
    candidates = [row for row in rows if row.name][: max(0, room) // _SHORTEST_LINE]
    several_suites = len({row.suite for row in rows}) > 1
    kept: dict[str, list[tuple[Row, list[str]]]] = defaultdict(list)
    for row, summary in zip(candidates, context.head_summaries(candidates), strict=True):
        cells = _cells(row, summary, several_suites)
        frame = 0 if row.testbed in kept else _FRAME + markdown.size(markdown.html_code(row.testbed))
        if (room := room - frame - markdown.size(markdown.table_row(cells))) < 0:
            break
        kept[row.testbed].append((row, cells))
    totals = Counter(row.testbed for row in rows)
    tables = [_table(testbed, kept[testbed], totals[testbed]) for testbed in sorted(kept)]
    if dropped := len(rows) - sum(map(len, kept.values())):
        tables.append(
            f"To fit in a comment, the tables leave out the {dropped:,} least important of {len(rows):,} rows."
        )
    return tables


def _table(testbed: str, lines: list[tuple[Row, list[str]]], total: int) -> str:
    lines.sort(key=lambda line: (line[0].suite, line[0].name))
    headings = ["Base", "Head", "Change", *_STATISTICS]
    width = 2 + len(headings)
    if all(cells[-len(_STATISTICS) :] == ["–"] * len(_STATISTICS) for _, cells in lines):
        width -= len(_STATISTICS)
    head = markdown.table_head(["Benchmark", "Verdict"], headings[: width - 2])
    body = "\n".join([head, *(markdown.table_row(cells[:width]) for _, cells in lines)])
    extent = f"{total:,}" if len(lines) == total else f"{len(lines):,} of {total:,}"
    return markdown.details(f"All results on {markdown.html_code(testbed)} ({extent})", body)


def _cells(row: Row, summary: HeadSummary, with_suite: bool) -> list[str]:
    largest, mean = summary
    rate = 1 / mean if mean and row.unit == SECONDS and row.metric != "compile_time" else None
    return [
        markdown.code(f"{row.suite}: {row.identity}" if with_suite else str(row.identity)),
        f"{row.label}, {row.caveat}" if row.caveat else row.label,
        amount(row.base, row),
        head_amount(row) + (f"<br><sub>{compare_rates(row.rates)}</sub>" if row.rates else ""),
        row.change_text.figure,
        amount(largest, row),
        amount(mean, row),
        format_value(rate, ""),
    ]
