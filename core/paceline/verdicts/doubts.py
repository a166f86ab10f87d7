"""What a comparison could not see, and whether that is enough to keep it from being clean."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from paceline.comparison import Doubt, Row
from paceline.text import plural
from paceline.units import format_percent

MAX_UNCOMPARED_SHARE = 1 / 5  # Of the rows that count, for a comparison to be clean.
MAX_DOUBTED_SHARE = 1 / 3  # The same with the noisy rows, which did show something.

_IN_TURN = "measure both sides in turn"
# What is wrong with one row, what with several, and what to do about it.
_WORDS: dict[Doubt, tuple[str, str, str]] = {
    "noise": ("is too noisy to rule out a {} slowdown", "are too noisy to rule out a {} slowdown", _IN_TURN),
    "edited": ("was edited, so not compared", "were edited, so not compared", _IN_TURN),
    "host": ("ran on another kind of host than the base", "ran on another kind of host than the base", _IN_TURN),
    "no baseline": ("has no baseline", "have no baseline", "measure the base commit"),
    "missing": ("is missing", "are missing", "look for a crash, a skip or a rename"),
    "error": ("could not be measured", "could not be measured", "mend the errors that are not this change's"),
    "unsettled": ("was not settled in the time given", "were not settled in the time given", "measure for longer"),
}


def weigh_doubts(rows: Sequence[Row], far_worse: Collection[int], resolution: float) -> list[str]:
    """A sentence for each kind of doubt that counts, the largest first. Rows whose doubt does not count lose it.

    `far_worse` has the `id` of each row that was measured worse than the resolution. Those count even alone.
    """
    tracked = [row for row in rows if not row.excused and (row.doubt or row.verdict != "added")]
    doubted = [row for row in tracked if row.doubt]
    uncompared = [row for row in doubted if row.doubt not in ("noise", "error", "unsettled")]
    counting = {*far_worse, *(id(row) for row in doubted if row.doubt == "unsettled" and row.touched is not False)}
    if len(doubted) > MAX_DOUBTED_SHARE * len(tracked):
        counting.update(map(id, doubted))
    elif len(uncompared) > MAX_UNCOMPARED_SHARE * len(tracked):
        counting.update(map(id, uncompared))
    # However few its rows, a testbed is there because the others do not speak for it.
    seen = {row.testbed for row in tracked if row.doubt in (None, "noise", "unsettled")}
    counting.update(id(row) for row in doubted if row.testbed not in seen)

    by_kind: dict[Doubt, list[Row]] = defaultdict(list)
    for row in rows:
        if row.doubt and id(row) in counting and not row.excused:
            by_kind[row.doubt].append(row)
        else:
            row.doubt = None
    largest_first = sorted(by_kind.items(), key=lambda each: -len(each[1]))
    return [_sentence(kind, own, tracked, far_worse, resolution) for kind, own in largest_first]


def _sentence(
    kind: Doubt, rows: Sequence[Row], tracked: Sequence[Row], far_worse: Collection[int], resolution: float
) -> str:
    one, several, remedy = _WORDS[kind]
    limit = format_percent(resolution)
    testbeds = {row.testbed for row in rows}
    is_apart = len(testbeds) == 1 and any(row.testbed not in testbeds for row in tracked)
    subject = f"{len(rows):,} of {plural(len(tracked), 'benchmark')}" + (f", on {rows[0].testbed}," * is_apart)
    fault = (one if len(rows) == 1 else several).format(limit)
    worse = sum(id(row) in far_worse for row in rows)
    if worse:
        fault += f", and {'' if worse == len(rows) else f'{worse:,} '}measured over {limit} worse"
    return f"{subject} {fault}: {remedy}."
