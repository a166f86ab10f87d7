"""What a check says beside the lines that its regressions were traced to."""

from collections import defaultdict
from collections.abc import Iterable

from paceline.causes.wording import describe_cause
from paceline.comparison import Row, urgency
from paceline.forges.forge import Annotation
from paceline.forges.links import repository_path
from paceline.text import plural, printable

_MOST_ROWS = 10  # At one line.


def annotations_of(rows: Iterable[Row]) -> list[Annotation]:
    """One for each line that is the top cause of regressions which count, that of the largest first."""
    by_line = defaultdict(list)
    for row in sorted((row for row in rows if row.counts_as == "regression" and row.causes), key=urgency):
        if (path := repository_path(row.causes[0])) and (line := row.causes[0].line):
            by_line[path, line].append(row)
    return [_annotation(path, line, own) for (path, line), own in by_line.items()]


def _annotation(path: str, line: int, rows: list[Row]) -> Annotation:
    has_places = len({(row.testbed, row.suite) for row in rows}) > 1
    lines = [f"{_moved(row, has_places)}. {printable(describe_cause(row.causes[0]), 600)}" for row in rows[:_MOST_ROWS]]
    if len(rows) > _MOST_ROWS:
        lines.append(f"And {len(rows) - _MOST_ROWS:,} more.")
    title = plural(len(rows), "regression") if len(rows) > 1 else f"Regression in {_moved(rows[0], False)}"
    return Annotation(path, line, title, "\n".join(lines), is_changed=any(row.causes[0].changed for row in rows))


def _moved(row: Row, with_place: bool) -> str:
    place = f" on {row.testbed}/{row.suite}" * with_place
    change = f": {row.change_text.figure}" if row.change_text.is_known else ""
    return printable(f"{row.identity}{place}", 200) + change
