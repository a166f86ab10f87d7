"""Under a comparison on the terminal: the functions that grew, and the operators that changed."""

from collections.abc import Iterator, Sequence

from paceline.comparison import Comparison, Row
from paceline.profiles import changed_operators, grown_functions
from paceline.units import SECONDS, format_value
from paceline.wire import Result, ResultFile, Sampled
from paceline_worker.display.terminal import print_blocks, shown

_MOST_LINES = 8
_MOST_BENCHMARKS = 10


def print_profile_changes(comparison: Comparison, heads: Sequence[ResultFile], bases: Sequence[Result] = ()) -> None:
    """For the rows that moved. A paired result brings its own base; the others' are looked for in `bases`."""
    head_of = {(file.suite, result.identity): result for file in heads for result in file.results}
    base_of = {result.identity: result for result in bases}
    blocks: dict[str, list[str]] = {}
    moved = [row for row in comparison.rows if row.verdict in ("regression", "suspect", "improvement")]
    for row in sorted(moved, key=lambda row: (row.verdict == "improvement", -abs(row.change or 0))):
        head = head_of.get((row.suite, row.identity))
        if not head or not (base := head.baseline or base_of.get(row.identity)):
            continue
        benchmark = row.identity._replace(metric="time")
        if row.verdict != "improvement" and (lines := list(_function_lines(base, head))):
            blocks[f"Functions that grew in {benchmark}, in instructions an iteration"] = lines
        if lines := list(_operator_lines(row, base, head)):
            blocks[f"Operators that changed in {benchmark}, in an iteration"] = lines
    if blocks:
        print()
        listed = list(blocks.items())[:_MOST_BENCHMARKS]
        print_blocks([[shown((title, "heading")), *map(shown, lines)] for title, lines in listed])


def _function_lines(base: Sampled, head: Sampled) -> Iterator[str]:
    for name, gain in grown_functions(base, head)[:_MOST_LINES]:
        yield f"  {gain:>+12,.0f}  {name}"


def _operator_lines(row: Row, base: Sampled, head: Sampled) -> Iterator[str]:
    changes = changed_operators(row, base, head)[:_MOST_LINES]
    width = max((len(change.name) for change in changes), default=0)
    for name, before, after in changes:
        times = " → ".join(format_value(cost.seconds, SECONDS) for cost in (before, after))
        yield f"  {name:<{width}}  {before.calls:g} → {after.calls:g} calls  {times}"
