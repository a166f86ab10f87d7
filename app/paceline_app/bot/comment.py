"""The comment on a pull request."""

import re

from paceline.comparison import Row
from paceline.units import format_change, format_value
from paceline_app.analysis.comparisons import Compared
from paceline_app.links import Links

_ATTENTION = ("failure", "regression", "suspect", "missing")
_MOST_ROWS = 150


def render_comment(compared: Compared, number: int, links: Links) -> str:
    comparison = compared.comparison
    counts = ", ".join(f"{count} {verdict}" for verdict, count in comparison.counts.items())
    urgent = [row for row in comparison.rows if row.verdict in _ATTENTION]
    rest = [row for row in comparison.rows if row.verdict not in _ATTENTION]
    parts = [
        f"### Paceline: {comparison.status} · {counts}",
        f"as of commit {comparison.head[:7]} with merge base {comparison.base[:7]} · [details]({links.pull(number)})",
        _table(urgent),
        rest and f"<details><summary>{len(rest)} more rows</summary>\n\n{_table(rest)}\n\n</details>",
    ]
    return "\n\n".join(part for part in parts if part) + "\n"


def _table(rows: list[Row]) -> str:
    lines = [
        f"| {_code(str(row.identity))} | {_code(format_value(row.base, row.unit))} "
        f"| {_code(format_value(row.head, row.unit))} | {format_change(row.change)} | {row.verdict} |"
        for row in rows[:_MOST_ROWS]
    ]
    return "\n".join(
        ["| Benchmark | Base | Head | Change | Verdict |", "|---|--:|--:|--:|---|", *lines] if rows else []
    )


def _code(text: str) -> str:
    return "`" + re.sub(r"[\s`]+", " ", text).replace("|", "\\|") + "`"
