"""The changes along the way from a report's base to its head, grouped as events are."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple, get_args

from paceline.release_report import MOST_LISTED, Entry, Outcome, SeriesChange
from paceline_app.analysis.find_changes import EDITED
from paceline_app.analysis.releases.legs import Leg, LegChange
from paceline_app.analysis.step_causes import Explanation, explanations
from paceline_app.store import commits
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project

_MOST_COMMITS = 200  # Of a range, those whose pull requests are named.


class _Member(NamedTuple):
    leg: Leg
    change: LegChange

    @property
    def outcome(self) -> Outcome:
        if self.change.set_aside:
            return "set-aside"
        known, column = self.change.series[1:]
        rose = self.change.stored.is_increase != self.leg.is_backward
        return "worse" if rose == (known.series[column].better == "lower") else "better"

    @property
    def order(self) -> tuple[int, float]:
        return get_args(Outcome).index(self.outcome), -self.change.stored.size


def entries_of(connection: Connection, project: Project, legs: Iterable[Leg]) -> list[Entry]:
    groups: dict[Hashable, list[_Member]] = defaultdict(list)
    for leg in legs:
        for change in filter(leg.holds, leg.changes):
            key = change.event.id if change.event else (change.stored.kind, change.stored.ends)
            groups[key].append(_Member(leg, change))
    ordered = [sorted(members, key=lambda member: member.order) for members in groups.values()]
    return [_entry(connection, project, members) for members in sorted(ordered, key=lambda members: members[0].order)]


def _entry(connection: Connection, project: Project, members: Sequence[_Member]) -> Entry:
    """Its range is the least that holds all the changes that give it its outcome."""
    (leg, first), outcome = members[0], members[0].outcome
    leading = [member for member in members if member.outcome == outcome]
    ends = {sha for member in leading for sha in member.change.stored.ends}
    previous, *_, last = sorted(commits.find_all(connection, project.id, ends).values(), key=lambda each: each.position)
    is_range, within = last.parent != previous.sha, [last]
    if is_range:
        within = commits.first_parents(connection, project.id, last.sha, _MOST_COMMITS, until=previous.sha)
    listed = members[:MOST_LISTED]
    explained = explanations(connection, project, [(each.change.series, each.change.stored) for each in listed])
    outcomes, event = Counter(member.outcome for member in members), first.event
    facts = {
        name: pair for each in members for name, pair in each.change.stored.facts_changed.items() if name != EDITED
    }
    return Entry(
        kind=first.stored.kind,
        outcome=outcome,
        previous=previous.sha,
        commit=last.sha,
        is_range=is_range,
        title=last.title,
        time=last.when,
        pull_numbers=list(
            {each.pull_number: None for each in within[::-1] if each.pull_number and each.position > previous.position}
        ),
        is_undone=leg.is_backward,
        straddles=sorted({side for each in leading for side in each.leg.straddled(each.change)}),
        event=event.id if event else None,
        state=event.state if event else None,
        note=event.note if event else None,
        triaged_by=event.triaged_by if event else None,
        facts_changed={name: pair[::-1] if leg.is_backward else pair for name, pair in facts.items()},
        series_count=len(members),
        worse_count=outcomes["worse"],
        better_count=outcomes["better"],
        set_aside_counts=Counter(each.change.set_aside for each in members if each.change.set_aside),
        recovered_later_count=sum(each.outcome == "worse" and _recovered(each) is not None for each in members),
        changes=[_series_change(member, causes) for member, causes in zip(listed, explained, strict=True)],
    )


def _recovered(member: _Member) -> str | None:
    """What follows a backward leg's end follows the base, and says nothing of the head."""
    is_within = member.change.set_aside == "recovered"
    return member.change.recovered if is_within or not member.leg.is_backward else None


def _series_change(member: _Member, explanation: Explanation | None) -> SeriesChange:
    leg, change = member
    stored = change.stored
    before, after = (stored.after, stored.before) if leg.is_backward else (stored.before, stored.after)
    return SeriesChange(
        key=change.series.key,
        **change.series.description(),
        before=before,
        after=after,
        change=after / before - 1 if before else None,
        previous=stored.ends[0],
        commit=stored.ends[1],
        set_aside=change.set_aside,
        recovered=_recovered(member),
        causes=explanation.causes if explanation else [],
        causes_at=explanation.source.head if explanation else None,
        causes_since=explanation.source.base if explanation and explanation.source.is_range else None,
    )
