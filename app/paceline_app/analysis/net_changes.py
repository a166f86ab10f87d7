"""What the lasting changes at trunk's newest commits add up to, for each series.

Lists and summaries call nothing else worse or better: the raw values at two commits may differ by their hosts alone.
"""

import bisect
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from paceline.change_text import ChangeText
from paceline.release_report import SetAside
from paceline.stats.overall import OverallChange, overall_change
from paceline.stats.steps.change import reaches_floor
from paceline_app.analysis import series, trunk_window
from paceline_app.analysis.moves import move_of, why_set_aside
from paceline_app.analysis.series import LocatedSeries
from paceline_app.analysis.trunk_window import TrunkWindow
from paceline_app.memory import kept
from paceline_app.store import recent_changes, streams
from paceline_app.store.changes import size_of
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project
from paceline_app.store.recent_changes import Afterthoughts, RecentChange
from paceline_app.store.streams import Stream

Direction = Literal["worse", "better"]

_REMAINDER_SIGMAS = 2  # What opposite changes leave over was never tested, so it must also stand out of the noise.
_CACHED_CHANGES = 100_000


class NetChange(NamedTuple):
    """A series' level from a commit on, against its level before the window's first change."""

    position: int
    text: ChangeText
    direction: Direction | None  # None once it has come back, and for the worse in a muted series.

    @property
    def worsening(self) -> float:
        """The log ratio, positive where it is for the worse; 0 without a direction."""
        size = size_of(self.text.base or 0, self.text.head or 0)
        return {"worse": size, "better": -size, None: 0}[self.direction]


@dataclass(frozen=True)
class NetChanges:
    by_slot: Mapping[int, Sequence[NetChange]]  # One after each lasting change, oldest first.
    overall: OverallChange | None  # Of the stream's cost. None without a lasting change, or with too few commits.

    def of(self, slot: int) -> NetChange | None:
        """At the newest commit; None for a series with no lasting change."""
        return own[-1] if (own := self.by_slot.get(slot)) else None

    def worsening(self, slot: int) -> float:
        return net.worsening if (net := self.of(slot)) else 0

    def at(self, slot: int, position: int) -> NetChange | None:
        return next((each for each in reversed(self.by_slot.get(slot, ())) if each.position <= position), None)

    def count(self, direction: Direction) -> int:
        return sum(own[-1].direction == direction for own in self.by_slot.values())


def of_streams(connection: Connection, project: Project, wanted: Iterable[Stream]) -> dict[Stream, NetChanges]:
    later = recent_changes.afterthoughts(connection, project.id)
    return {stream: of_stream(connection, project, stream, later) for stream in dict.fromkeys(wanted)}


def version_of(connection: Connection, project: Project, stream: Stream, later: Afterthoughts) -> Hashable:
    """What differs whenever the stream's net changes do."""
    return trunk_window.version_of(connection, project, stream), stream.analysed_revision, hash(later)


@kept(_CACHED_CHANGES, lambda found: len(found.by_slot) + 10, key=version_of)
def of_stream(connection: Connection, project: Project, stream: Stream, later: Afterthoughts) -> NetChanges:
    """Less the changes that a release report sets aside. A muted series has its own, but they are not the suite's."""
    window = trunk_window.of_stream(connection, project, stream)
    start = window.commits[0].position if len(window.commits) == trunk_window.COMMITS else streams.EVERYTHING
    recent = recent_changes.after(connection, stream.id, start)
    located = series.in_slots(connection, stream, {each.change.slot for each in recent}) if recent else {}
    judged = [
        (each, why_set_aside(project, each.change, located[each.change.slot], each.event_id in later.not_real))
        for each in recent
        if each.change.slot in located
    ]
    by_slot = defaultdict(list)
    for each, set_aside in judged:
        if set_aside in (None, "muted"):
            by_slot[each.change.slot].append(each)
    noise = np.nan_to_num(window.noise)
    found = {}
    for slot, own in by_slot.items():
        floor = project.settings.policy.floor_for(stream.testbed, stream.suite, located[slot].identity)
        least_remainder = max(floor, _REMAINDER_SIGMAS * noise.item(window.column_at(slot)))
        found[slot] = list(_added_up(located[slot], own, least_remainder))
    return NetChanges(found, _overall(window, judged) if found and window.commits else None)


def _overall(window: TrunkWindow, judged: Sequence[tuple[RecentChange, SetAside | None]]) -> OverallChange | None:
    positions = [commit.position for commit in window.commits]
    rows = {commit.sha: row for row, commit in enumerate(window.commits)}
    moves = []
    for (position, _, change), set_aside in judged:
        at = rows.get(change.sha, bisect.bisect(positions, position) - 0.5)
        previous = rows.get(change.previous_sha, 0 if change.kind == "drift" else math.ceil(at) - 1)
        moves.append(move_of(change, window.column_at(change.slot), previous, at, set_aside))
    return overall_change(window.values, 0, len(positions) - 1, moves, signs=window.signs, exact=window.exact)


def _added_up(located: LocatedSeries, found: Sequence[RecentChange], least_remainder: float) -> Iterator[NetChange]:
    _, unit, better, _ = located.catalog.series[located.column]
    first = level = found[0].change.before
    rises, has_regressed = set(), False
    for position, _, change in found:
        # Ratios are chained, since the levels of a proven step are those of one host at one time.
        level = level * change.after / change.before if level * change.before > 0 else change.after
        rises.add(change.is_increase)
        has_regressed |= change.regression
        text = ChangeText.between(first, level, unit, better)
        direction: Direction | None = None
        if text.is_worse is not None and (len(rises) == 1 or reaches_floor(least_remainder, first, level)):
            direction = "better" if not text.is_worse else "worse" if has_regressed else None
        yield NetChange(position, text, direction)
