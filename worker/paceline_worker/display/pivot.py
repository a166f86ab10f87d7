"""Results laid out as `torch.utils.benchmark.Compare` lays them out."""

import math
import statistics
from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from paceline.text import last_line, printable
from paceline.units import display_scale
from paceline.wire import Result, ResultFile
from paceline_worker.display.terminal import print_blocks, shown

_ROW_ORDER = ("num_threads", "env", "sub_label")
_MOST_FIGURES = 4
_FAR_FROM_BEST = 2.0  # As a ratio.


def print_pivot(file: ResultFile) -> None:
    """A table for each name and metric, a column for each description, and a row for each set of other params."""
    tables: dict[tuple[str, str, str], list[Result]] = {}
    for result in file.results:
        tables.setdefault((result.name, result.metric, result.unit), []).append(result)
    failures = [shown((f"{one.identity}: {last_line(one.error)}", "failure")) for one in file.results if one.error]
    print_blocks([*(list(_table(results)) for results in tables.values()), failures])


def significant_figures(result: Result) -> int:
    """The digits that another run would repeat, going by how far the processes, or else the samples, lie apart."""
    groups = list(result.by_process().values())
    values = [statistics.median(group) for group in groups] if len(groups) > 1 else groups[0]
    if result.counts_exactly or (len(values) > 1 and len(set(values)) == 1) or not result.value:
        return _MOST_FIGURES
    if len(values) < 2:
        return 2
    low, _, high = statistics.quantiles(values, method="inclusive")
    error = max((high - low) / math.sqrt(len(values)) / abs(result.value), 10.0**-_MOST_FIGURES)
    return max(1, min(_MOST_FIGURES, math.ceil(-math.log10(error))))


def _table(results: Sequence[Result]) -> Iterator[str]:
    first = results[0]
    divisor, unit = display_scale(min((abs(one.value) for one in results if one.value), default=0), first.unit)
    keys = list(dict.fromkeys(key for one in results for key in one.params if key != "description"))
    keys.sort(key=lambda key: _ROW_ORDER.index(key) if key in _ROW_ORDER else len(_ROW_ORDER))
    columns = list(dict.fromkeys(one.params.get("description", "") for one in results))
    rows: dict[tuple[str, ...], dict[str, Result]] = {}
    for one in results:
        rows.setdefault(tuple(one.params.get(key, "") for key in keys), {})[one.params.get("description", "")] = one

    lines = [[(text, "heading") for text in [*keys, *(column or first.metric for column in columns)]]]
    threads = keys[:1] == ["num_threads"]
    for labels in sorted(rows, key=lambda labels: labels[0].zfill(9) if threads else ""):
        rivals = [row for other, row in rows.items() if not threads or other[0] == labels[0]]
        cells = [
            _cell(rows[labels].get(column), [row[column] for row in rivals if column in row], divisor)
            for column in columns
        ]
        lines.append([*((label, "") for label in labels), *cells])

    title = first.name + ("" if first.metric == "time" else f" ({first.metric})")
    yield shown((f"{title}, in {unit}" if unit else title, "heading"))
    widths = [max(cell_len(printable(text)) for text, _ in column) for column in zip(*lines, strict=True)]
    for line in lines:
        gaps = [" " * (width - cell_len(printable(text))) for (text, _), width in zip(line, widths, strict=True)]
        padded = zip(map(shown, line), gaps, strict=True)
        yield "  ".join(text + gap if index < len(keys) else gap + text for index, (text, gap) in enumerate(padded))


def _cell(result: Result | None, rivals: Sequence[Result], divisor: float) -> tuple[str, str]:
    """Coloured against the best in its column at the same number of threads."""
    if not result:
        return "", ""
    if (value := result.value) is None:
        return "failed", "failure"
    figures = significant_figures(result)
    rounded = float(f"{value / divisor:.{figures}g}")
    whole = not rounded or (result.counts_exactly and rounded.is_integer())
    text = f"{rounded:,.{0 if whole else max(0, figures - 1 - math.floor(math.log10(abs(rounded))))}f}"
    values = [other for rival in rivals if (other := rival.value) is not None]
    if len(set(values)) < 2:
        return text, ""
    best = min(values) if result.direction == "lower" else max(values)
    far = 0 < min(best, value) * _FAR_FROM_BEST <= max(best, value)
    return text, "best" if value == best else "far from best" if far else ""
