"""What a push is still owed: required testbeds, shards, the streams that pull requests usually have, and a base."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta

from paceline_app.analysis.baseline import Base, awaited_shards
from paceline_app.analysis.pushes import Push
from paceline_app.analysis.sources import Sources
from paceline_app.store import catalog, other_pulls, runs, streams
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project
from paceline_app.store.runs import StoredRun
from paceline_app.store.streams import Stream

_LAST_PULLS, _FEWEST_PULLS = 10, 2  # A stream is usual if over half of the last pull requests had it, and this many.
_COMMITS_IN_FLIGHT = 2
_LONGEST_PIPELINE = timedelta(hours=1)


def unreported(project: Project, push: Push) -> list[str]:
    """The required testbeds and suites that have no regular run of the push."""
    reported = [
        (stream.testbed, stream.suite)
        for stream, its_runs in push.by_stream
        if any(run.purpose == "regular" for run in its_runs)
    ]
    return list(map(str, project.settings.policy.unmet_by(reported)))


def unreported_shards(parts: Sequence[Sources]) -> Iterator[str]:
    for part in parts:
        outstanding, count = awaited_shards(part.head_runs)
        if outstanding:
            yield f"{outstanding} of {count} shards of {part.place}"


def usual_but_absent(connection: Connection, project: Project, push: Push) -> list[Stream]:
    """The streams that earlier pull requests usually had, and of which the push has no run.

    A few benchmarks that somebody checked in turn do not stand for a job that usually measures them all.
    """
    before = max(run.id for run in push.runs)  # So that no later pull request changes this one's status.
    earlier = other_pulls.streams_reported(connection, project.id, push.number, before, _LAST_PULLS)
    run_ids = defaultdict(list)
    for of_pull in earlier:
        for stream_id, run_id in of_pull.items():
            run_ids[stream_id].append(run_id)
    usual = {stream_id for stream_id, ids in run_ids.items() if len(earlier) / 2 < len(ids) >= _FEWEST_PULLS}
    absent = usual - {run.stream_id for run in push.runs if not (run.partial and run.paired_with)}
    checked, found = {run.stream_id for run in push.runs}, []
    for stream in streams.of_project(connection, project.id) if absent else ():
        if stream.id in absent:
            its_runs = runs.with_ids(connection, project.id, run_ids[stream.id])
            is_as_usual = stream.id in checked and 2 * sum(run.partial for run in its_runs) >= len(its_runs)
            if not is_as_usual and counts_for_gate(connection, project, stream, its_runs):
                found.append(stream)
    return found


def counts_for_gate(connection: Connection, project: Project, stream: Stream, its_runs: Sequence[StoredRun]) -> bool:
    """Whether a regression in any series of these runs would count."""
    policy, held = project.settings.policy, catalog.of_runs(connection, stream, its_runs).series
    places = ((stream.testbed, stream.suite, series.identity) for series in held)
    return any(
        policy.gates(*place, "regression") and not policy.ignores(*place) and not policy.mutes(*place)
        for place in places
    )


def is_base_on_its_way(connection: Connection, project: Project, base: Base, part: Sources) -> bool:
    """Whether trunk's CI is evidently still measuring the base: it measures each commit, and has not passed this."""
    side = part.base
    if side.exact or part.later or not side.is_dense or side.sha != side.history[-1].commit.sha:
        return False
    if (steps := base.steps_from(side.history[-1].commit.sha)) is not None and steps <= _COMMITS_IN_FLIGHT:
        return True
    lately = part.head_runs[-1].received - _LONGEST_PIPELINE
    return any(
        run.pull_number is None and run.received > lately for run in runs.at_commit(connection, project.id, base.sha)
    )
