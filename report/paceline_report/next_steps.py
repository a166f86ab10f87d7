"""What the reader of a comparison can do about a row that is no plain measurement."""

from collections.abc import Iterator

from paceline.comparison import Comparison, Row
from paceline.text import listed, short_sha

_MOST_STREAMS = 3
_STEPS = {
    "failure": "Open a failing row for its error, mend that and push again.",
    "sometimes fails": "Open a row that failed at times for its error. If the machine was at fault, exclude that run.",
    "regression": "Open a regression for its samples and its cause. Mend it, or have a maintainer accept it.",
    "missing": "For a missing benchmark, look in the CI job's log for a crash or a skip. A maintainer can accept its "
    "removal, or join it to its new name in Settings.",
    "edited": "An edited benchmark starts its history afresh. To compare it, measure in turn with `paceline ab`.",
    "added": "A new benchmark needs nothing: its history starts once trunk has run it.",
    "environment": "Run the base and the head on the same kind of host, or give the new kind a testbed of its own.",
}


def of_row(row: Row) -> str | None:
    return _STEPS.get(_kind(row) or "")


def of_comparison(comparison: Comparison) -> Iterator[str]:
    """One sentence for each kind of row that calls for one, the most urgent first."""
    kinds = {_kind(row) for row in comparison.rows if row.verdict != "unchanged"}
    yield from (step for kind, step in _STEPS.items() if kind in kinds)
    if "no baseline" in kinds:
        rows = (row for row in comparison.rows if _kind(row) == "no baseline")
        streams = listed(list(dict.fromkeys(f"{row.testbed}/{row.suite}" for row in rows)), _MOST_STREAMS)
        yield (
            f"For a baseline on {streams}, run the same benchmarks at {short_sha(comparison.base)} on trunk, and "
            "upload them under the same testbed and suite. `paceline ab` and `paceline ci` measure the base themselves."
        )


def _kind(row: Row) -> str | None:
    if row.excused:
        return None
    if row.verdict == "suspect" and row.error:
        return "sometimes fails"
    return "no baseline" if row.doubt == "no baseline" else row.label
