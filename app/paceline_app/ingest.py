"""Storing a run: all of it, once, in one transaction, with no wait for a forge or for analysis."""

import hashlib
from contextlib import AbstractContextManager, nullcontext
from datetime import timedelta
from typing import Any, NamedTuple

from pydantic_core import to_json

from paceline.causes import profile
from paceline.wire import Commit, Pull, Run
from paceline_app import triggers
from paceline_app.errors import ConflictError, TooLargeError
from paceline_app.store import (
    commit_graph,
    commits,
    other_pulls,
    pulls,
    results,
    runs,
    series_limits,
    streams,
    versions,
)
from paceline_app.store.ancestry import CLOCK_SKEW
from paceline_app.store.database import Connection, Database, now
from paceline_app.store.projects import Project
from paceline_app.store.slots import Assignment


class IngestedRun(NamedTuple):
    run_id: int
    is_new: bool


def store_run(
    database: Database, project: Project, run: Run, *, trusted: bool = True, max_series: int | None = None
) -> IngestedRun:
    digest = _digest(run)  # Before the lock, since it takes a while.
    with database.write(project.id) as connection:
        return _store(connection, project, run, digest, trusted, max_series)


def store_in(
    connection: Connection, project: Project, run: Run, *, trusted: bool, max_series: int | None
) -> IngestedRun:
    """As part of a transaction that holds the project's write lock."""
    return _store(connection, project, run, _digest(run), trusted, max_series)


def _store(
    connection: Connection, project: Project, run: Run, digest: bytes, trusted: bool, max_series: int | None
) -> IngestedRun:
    key = run.key or digest.hex()
    if run.key and not trusted:
        key = f"untrusted/{key}"  # CI's keys can be guessed, and trunk's must not be taken in advance.
    if earlier := runs.with_key(connection, project.id, key):
        earlier_id, earlier_digest = earlier
        if earlier_digest != digest:
            message = f"run {earlier_id} has the key {key!r} and other contents; give each run its own key"
            raise ConflictError.at("key", message)
        return IngestedRun(earlier_id, is_new=False)
    _check_profiles(run)
    received = now(connection)
    started = run.started or received
    if started > received + (CLOCK_SKEW if trusted else timedelta()):
        started = received  # A run from the future would stay the newest head for good.
    arrival = runs.Arrival(key, digest, trusted, started, received)
    if run.pull:
        run = run.model_copy(update={"pull": _completed_pull(connection, project, run, run.pull, trusted)})
    with _reach_of(connection, project, run, trusted):
        return IngestedRun(_insert(connection, project, run, arrival, max_series), is_new=True)


def _check_profiles(run: Run) -> None:
    for index, result in enumerate(run.results):
        for place, side in (("", result), (".baseline", result.baseline)):
            attached: Any = side and side.attachments and side.attachments.get(profile.ATTACHMENT)
            if not profile.is_profile(attached):
                continue
            has_too_many = isinstance(attached["stacks"], list) and len(attached["stacks"]) > profile.MAX_STACKS
            if has_too_many or len(to_json(attached)) > profile.MAX_BYTES:
                limits = f"{profile.MAX_STACKS:,} stacks or {profile.MAX_BYTES:,} bytes"
                field = f"results[{index}]{place}.attachments.{profile.ATTACHMENT}"
                raise TooLargeError.at(field, f"more than the limit of {limits} in a profile")


def _reach_of(connection: Connection, project: Project, run: Run, trusted: bool) -> AbstractContextManager[None]:
    """A pull request's run makes no other comparison stale, unless it may be the baseline of one."""
    if not run.pull:
        return nullcontext()
    shas = {run.commit.sha, run.pull.head or run.commit.sha}
    if trusted and other_pulls.any_stacked_on(connection, project.id, run.pull.number, shas):
        return nullcontext()
    return versions.confined_to(connection, run.pull.number)


def _digest(run: Run) -> bytes:
    # Of the content, not of the bytes, so that spacing and the order of fields do not matter. Leaving defaults out
    # keeps it the same when a later release adds a field.
    return hashlib.sha256(Run.__pydantic_serializer__.to_json(run, exclude_defaults=True)).digest()[:20]


def _insert(connection: Connection, project: Project, run: Run, arrival: runs.Arrival, max_series: int | None) -> int:
    stream = streams.find(connection, project.id, run.testbed.name, run.suite)
    if not stream:
        stream = streams.create(connection, project.id, run.testbed.name, run.suite)
    assigned = Assignment(connection, stream, run.results, from_pull=run.pull is not None)
    series_limits.check(connection, stream, run, arrival.trusted, assigned, max_series)
    assigned.save(connection)
    if arrival.trusted:
        streams.vouch(connection, stream, assigned.slots)
    run_id = runs.add(connection, project.id, stream.id, run, arrival, assigned.slots)
    results.store(connection, run_id, assigned.slots, run.results)
    if run.pull:
        pulls.touch(connection, project.id, run.pull.number, run.pull.title, bool(run.pull.from_fork))
        triggers.pull_changed(connection, project, run.pull.number)
    else:
        measured = arrival.started if run.purpose == "regular" else None
        reordering = commit_graph.record(connection, project, run.commit, measured)
        triggers.commits_reordered(connection, project, reordering)
        is_in_turn = run.purpose == "confirm" and run.paired_with is not None
        if run.branch == project.settings.trunk and (run.purpose == "regular" or is_in_turn):
            triggers.trunk_changed(connection, project, stream.id, reordering.position)
        elif run.purpose != "bisect":
            triggers.project_changed(connection, project)
    return run_id


def _completed_pull(connection: Connection, project: Project, run: Run, pull: Pull, trusted: bool) -> Pull:
    """The pull request as it is stored: with its own head, and only the ancestry that the graph of commits lacks."""
    head, commit = pull.head, run.commit
    if not head:
        # A merge commit that is measured again, away from CI, still belongs to the push that CI made it for.
        earlier = [
            each for each in runs.at_commit(connection, project.id, commit.sha) if each.pull_number == pull.number
        ]
        own = [each for each in earlier if each.trusted]
        # An untrusted run must not move the project's own CI to another push. Measuring in turn is a check of it.
        believed = own or ([] if trusted and not any(result.baseline for result in run.results) else earlier)
        if believed and believed[-1].pull_head != commit.sha:
            head = believed[-1].pull_head
    ancestors = _unknown_ancestry(connection, project, commit, pull)
    return pull.model_copy(update={"head": head, "base_ancestors": ancestors})


def _unknown_ancestry(connection: Connection, project: Project, commit: Commit, pull: Pull) -> list[str]:
    """The base's ancestors, as far as they add to the graph: past the last gap in it, the graph knows the way."""
    ancestors, lineage = pull.base_ancestors, commit.lineage
    if not ancestors and pull.base in lineage:
        ancestors = lineage[lineage.index(pull.base) + 1 :]
    known = commits.find_all(connection, project.id, [pull.base, *ancestors])
    for count, sha in enumerate([pull.base, *ancestors]):
        if sha in known and known[sha].first_measured:
            return ancestors[:count]
    return ancestors
