"""Giving each commit a position, by which it sorts after all its known ancestors.

A position is the commit's date in microseconds, raised where necessary to lie after its parents' (git calls this a
corrected commit date). So dates order only what ancestry does not: the trees on either side of a gap. One wrong date
would carry its descendants across such a gap, and is therefore not believed. Its commit stands beside its relatives.
"""

import bisect
import contextlib
import graphlib
import itertools
import statistics
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

from paceline_app.store.ancestry import Ancestry

_FEW = 3  # So many commits at the end of a tree may be misdated together.
_TIE_STEP = 1000  # Trees that share a date lie this far apart, which leaves room for their commits.


def positions(graph: Ancestry, dropped: Collection[str], outside: Mapping[str, int]) -> dict[str, int]:
    """The position of each commit. `outside` has those of the parents that are not in `graph`."""
    wanted = _believed_dates(graph, dropped)
    wanted |= _stand_ins(graph, wanted, outside)
    wanted |= _without_ties(graph, wanted)
    wanted |= _before_children(graph, wanted, outside)
    found = dict(outside)
    for sha in _parents_first(graph):
        after = [found[parent] + 1 for parent in graph.commits[sha].parents if parent in found]
        found[sha] = max([wanted[sha], *after] if sha in wanted else after, default=0)
    return {sha: found[sha] for sha in graph.commits}


def _microseconds(time: datetime) -> int:
    return round(time.timestamp() * 1e6)


def _believed_dates(graph: Ancestry, dropped: Collection[str]) -> dict[str, int]:
    """The plausible dates, less those that the others on trunk contradict."""
    dates = {sha: _microseconds(time) for sha, time in graph.dates.items()}
    for sha, commit in graph.commits.items():
        if not commit.time and commit.first_measured and sha in graph.sightings:
            dates[sha] = _microseconds(min(commit.first_measured, graph.sightings[sha].received))
    kept = {sha for sha in graph.commits if graph.on_trunk(sha) and sha not in dropped}
    witnesses = sorted((dates[sha], graph.root[sha]) for sha in kept if sha in dates and graph.commits[sha].parent)
    for root, tree in graph.trees.items():
        tip = max((sha for sha in tree if sha in kept), key=lambda sha: (graph.depth[sha], sha), default=None)
        line = [commit.sha for commit in graph.first_parents(tip) if commit.sha in dates][::-1]
        rising = _longest_rising(line, dates) if len(line) > 2 else line
        for sha in set(line) - set(_without_stray_ends(rising, dates, root, witnesses)):
            del dates[sha]
    return dates


def _longest_rising(line: Sequence[str], dates: Mapping[str, int]) -> list[str]:
    """The longest subsequence whose dates never fall, by patience sorting."""
    ends: list[str] = []
    previous: dict[str, str | None] = {}
    for sha in line:
        length = bisect.bisect_right(ends, dates[sha], key=dates.__getitem__)
        previous[sha] = ends[length - 1] if length else None
        ends[length : length + 1] = [sha]
    found = [ends[-1]]
    while before := previous[found[-1]]:
        found.append(before)
    return found[::-1]


def _without_stray_ends(
    line: list[str], dates: Mapping[str, int], root: str, witnesses: Sequence[tuple[int, str]]
) -> list[str]:
    """A line less its first or last few commits, if their dates put other parts of trunk between them and the rest."""

    def leaps(cut: int) -> bool:
        early, late = sorted(dates[sha] for sha in line[cut - 1 : cut + 1])
        between = range(bisect.bisect_left(witnesses, (early + 1,)), bisect.bisect_left(witnesses, (late,)))
        others = (index for index in between if witnesses[index][1] != root)
        return len(list(itertools.islice(others, _FEW + 1))) > _FEW

    def weight(part: list[str]) -> tuple[int, float]:
        middle = witnesses[len(witnesses) // 2][0]
        return len(part), -abs(statistics.median(dates[sha] for sha in part) - middle)

    for cut in range(1, len(line)):
        if min(cut, len(line) - cut) <= _FEW and leaps(cut):
            return _without_stray_ends(max(line[:cut], line[cut:], key=weight), dates, root, witnesses)
    return line


def _stand_ins(graph: Ancestry, dates: Mapping[str, int], outside: Mapping[str, int]) -> dict[str, int]:
    """A date for each tree that has none: when its first run began, or else the newest that had arrived by then."""
    placed = {graph.root[sha] for sha in dates} | {sha for sha in graph.trees if graph.commits[sha].parent in outside}
    found, newest = {}, 0
    for sha, seen in sorted(graph.sightings.items(), key=lambda each: each[1].first_run):
        newest = max(newest, dates.get(sha, 0))
        if graph.root[sha] not in placed:
            placed.add(graph.root[sha])
            started = graph.commits[sha].first_measured
            found[sha] = _microseconds(started) if started and started < seen.received else newest
    return found


def _without_ties(graph: Ancestry, dates: Mapping[str, int]) -> dict[str, int]:
    """Dates that several trees share, moved apart so that the trees do not interleave. The first measured is first."""

    def rank(tree: list[str]) -> tuple[int, int, tuple[float, int]]:
        began = [
            ((graph.commits[sha].first_measured or seen.received).timestamp(), seen.first_run)
            for sha in tree
            if (seen := graph.sightings.get(sha))
        ]
        return min(map(dates.__getitem__, tree)), max(map(dates.__getitem__, tree)), min(began, default=(0, 0))

    dated = [own for tree in graph.trees.values() if (own := [sha for sha in tree if sha in dates])]
    moved: dict[str, int] = {}
    earlier: Counter[int] = Counter()
    for tree in sorted(dated, key=rank) if len(dated) > 1 else ():
        moved |= {sha: dates[sha] + earlier[dates[sha]] * _TIE_STEP for sha in tree}
        earlier.update({dates[sha] for sha in tree})
    return moved


def _before_children(graph: Ancestry, dates: Mapping[str, int], outside: Mapping[str, int]) -> dict[str, int]:
    """Places for the commits that have no dated ancestor to follow."""
    follows = set(outside)
    for sha in graph.root:
        if sha in dates or graph.commits[sha].parent in follows:
            follows.add(sha)
    found: dict[str, int] = {}
    for sha in reversed(graph.root):
        parent, own = graph.commits[sha].parent, dates.get(sha, found.get(sha))
        if parent and parent not in follows and own is not None:
            found[parent] = min(found.get(parent, own), own - 1)
    return found


def _parents_first(graph: Ancestry) -> list[str]:
    if any(commit.other_parents for commit in graph.commits.values()):
        with contextlib.suppress(graphlib.CycleError):  # Only uploads that contradict each other make one.
            return list(graphlib.TopologicalSorter({sha: graph.parents(sha) for sha in graph.root}).static_order())
    return list(graph.root)
