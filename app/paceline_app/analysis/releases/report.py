"""Putting a release report together, with what its reader must know of it."""

from collections.abc import Iterator, Sequence

from paceline.release_report import ReleaseReport, SuiteChange
from paceline.stats.steps.points import min_points
from paceline.text import listed, short_sha
from paceline_app.analysis.releases.ends import End
from paceline_app.analysis.releases.entries import entries_of
from paceline_app.analysis.releases.legs import Way
from paceline_app.analysis.releases.suites import StreamSummary
from paceline_app.links import Links
from paceline_app.store import streams
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project

_NAMED_STREAMS = 4


def between(connection: Connection, project: Project, base: End, head: End, links: Links) -> ReleaseReport:
    """Raises NoRunsError if nothing ties one of the two to trunk."""
    for field, end in (("base", base), ("head", head)):
        if end.fork is None:
            raise end.unmeasured(field)
    every = [Way(connection, project, stream, base, head) for stream in streams.listed(connection, project.id)]
    ways = [way for way in every if way.base.sha != way.head.sha]
    summaries = [StreamSummary(connection, project, way) for way in ways]
    suites = [change for summary in summaries for change in summary.changes()]
    notes = [
        *base.notes(),
        *head.notes(),
        *_of_the_range(base, head, every),
        *_of_the_evidence(base, head, every, suites),
    ]
    return ReleaseReport(
        base=base.revision,
        head=head.revision,
        notes=list(dict.fromkeys(notes)),
        suites=suites,
        entries=entries_of(connection, project, [leg for way in every for leg in way.legs]),
        turnover=[found for summary in summaries if (found := summary.turnover())]
        if base.measured and head.measured
        else [],
        url=links.comparison(base.address, head.address),
        repository=project.forge_links.repository,
        forge=project.forge_links.kind,
    )


def _of_the_range(base: End, head: End, ways: Sequence[Way]) -> Iterator[str]:
    directions = {leg.is_backward for way in ways for leg in way.legs}
    if base.commit == head.commit:
        yield "The base and the head are the same commit, so nothing changed."
    elif base.measured and base.measured == head.measured:
        yield "No run of the history sets the two apart, so no overall change can be told. Measure the later one."
    elif directions == {True}:
        yield "The head is older than the base, so each change counts as undone. Swap the two to read forwards."
    elif True in directions:
        yield "The head does not descend from the base. The changes that only the base's branch has count as undone."


def _of_the_evidence(base: End, head: End, ways: Sequence[Way], suites: Sequence[SuiteChange]) -> Iterator[str]:
    if base.measured == head.measured:
        return
    compared = [way for way in ways if way.base.sha != way.head.sha]
    if pending := [way for way in ways if way.is_pending]:
        yield f"Analysis is pending on {_named(pending)}, so changes may be missing. Ask again in a minute."
    if idle := [way for way in ways if way.base.sha == way.head.sha and way.base.sha]:
        yield f"Nothing was measured between the two on {_named(idle)}."
    yield from _of_stand_ins("base", base, [(way, way.base.sha) for way in compared])
    yield from _of_stand_ins("head", head, [(way, way.head.sha) for way in compared])
    firsts = [way.base.later[0].commit for way in compared if way.base.later and not way.base.earlier]
    if firsts and not base.measured:
        first = min(firsts, key=lambda commit: commit.position)
        yield f"The history begins at {short_sha(first.sha)}: take that as the base for the suites' overall change."
    needed = min_points(exact=False)
    told = {(each.testbed, each.suite) for each in suites if each.verdict != "unknown"}
    young = [
        way for way in compared if len(way.head.later) < needed - 1 and (way.stream.testbed, way.stream.suite) in told
    ]
    if young:
        yield f"A step shows only at its third run, so one at the head may not show yet on {_named(young)}."


def _of_stand_ins(side: str, end: End, by_way: Sequence[tuple[Way, str | None]]) -> Iterator[str]:
    if named := [f"{short_sha(sha)} on {_named([way])}" for way, sha in by_way if sha and sha != end.measured]:
        yield f"Not every suite measured the {side}. Ancestors stand in: {listed(named, _NAMED_STREAMS)}."


def _named(ways: Sequence[Way]) -> str:
    return listed([f"{way.stream.testbed}/{way.stream.suite}" for way in ways], _NAMED_STREAMS)
