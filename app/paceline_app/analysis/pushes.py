"""A pull request's pushes: which is the newest, and which of its runs count."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from paceline.text import plural
from paceline.wire import SHORTEST_SHA, same_commit
from paceline_app.errors import NoRunsError
from paceline_app.store import jobs, pulls, run_contexts, runs, streams
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project
from paceline_app.store.runs import StoredRun
from paceline_app.store.streams import Stream


@dataclass(frozen=True)
class Push:
    """One head of a pull request."""

    number: int
    head: str  # As it was asked for.
    of_pull: list[StoredRun]  # All of the pull request's runs.
    runs: list[StoredRun]  # Those of this head that count. None yet, if the forge was first to tell of it.
    by_stream: list[tuple[Stream, list[StoredRun]]]  # The same, less those against an earlier base of their stream.
    notes: list[str] = field(default_factory=list)

    @property
    def reported(self) -> datetime | None:
        """When its last regular run arrived."""
        return max((run.received for run in self.runs if run.purpose == "regular"), default=None)


def find(connection: Connection, project: Project, number: int, head: str | None = None) -> Push:
    """The newest push, or the one with this head."""
    of_pull = runs.of_pull(connection, project.id, number)
    if not of_pull:
        if runs.newest(connection, project.id, limit=1, pull_number=number):
            raise NoRunsError(f"every run of pull request {number} is excluded: include one again, or measure it again")
        raise NoRunsError(f"pull request {number} has no runs yet")
    head = head or newest_head(connection, project, number, of_pull)
    assert head
    of_head = [run for run in of_pull if same_commit(head, run.pull_head or "") or same_commit(head, run.sha)]
    grouped = by_stream(connection, project, of_head)
    outweighed = _outweighed(connection, project, number, of_head, grouped)
    counting = [
        (stream, kept)
        for stream, its_runs in grouped
        if (kept := [run for run in its_runs if run.id not in outweighed])
    ]
    current = [(stream, _not_replaced(its_runs)) for stream, its_runs in counting]
    left_out = f"Left out: {plural(len(outweighed), 'run')} from a pull-only credential. The project's own runs decide."
    own = [run for run in of_head if run.id not in outweighed]
    return Push(number, head, of_pull, own, current, [left_out] if outweighed else [])


def newest_head(connection: Connection, project: Project, number: int, of_pull: Sequence[StoredRun]) -> str | None:
    """The head that the forge names, else the newest that the runs name."""
    pull = pulls.find(connection, project.id, number)
    return (pull and pull.forge_head) or newest_measured(connection, project, number, of_pull)


def newest_measured(connection: Connection, project: Project, number: int, of_pull: Sequence[StoredRun]) -> str | None:
    """The newest head of these runs. Once the project's own CI has reported, only trusted runs name one."""
    if _is_judged_by_own_ci(connection, project, number, of_pull):
        of_pull = [run for run in of_pull if run.trusted]
    # Measuring a head again, to confirm it, does not make it a push.
    regular = [run for run in of_pull if run.purpose == "regular"]
    return next(iter(heads_newest_first(connection, regular or of_pull)), None)


def heads_newest_first(connection: Connection, in_order: Sequence[StoredRun]) -> list[str]:
    """The heads of these runs, each before its ancestors. Elsewhere, the one that was first measured later is first."""
    first_runs: dict[str, StoredRun] = {}
    for run in in_order:
        first_runs.setdefault(run.pull_head or run.sha, run)
    remaining = list(reversed(first_runs))
    if len(remaining) < 2:
        return remaining
    descendants = _descendants(connection, first_runs)
    ordered: dict[str, None] = {}
    while remaining:  # Where uploads contradict each other, no head is free of descendants.
        head = next((each for each in remaining if descendants[each] <= ordered.keys()), remaining[0])
        remaining.remove(head)
        ordered[head] = None
    return list(ordered)


def _descendants(connection: Connection, first_runs: dict[str, StoredRun]) -> dict[str, set[str]]:
    """For each head, those whose commits name it as an ancestor."""
    contexts = run_contexts.of_runs(connection, [run.id for run in first_runs.values()])
    by_start = defaultdict(list)
    for head in first_runs:
        by_start[head[:SHORTEST_SHA]].append(head)
    found: dict[str, set[str]] = {head: set() for head in first_runs}
    for head, run in first_runs.items():
        for ancestor in contexts[run.id].own_ancestors:
            for earlier in by_start.get(ancestor[:SHORTEST_SHA], ()):
                if earlier != head and same_commit(earlier, ancestor):
                    found[earlier].add(head)
    return found


def newest_regular(in_order: Sequence[StoredRun]) -> StoredRun:
    return next((run for run in reversed(in_order) if run.purpose == "regular"), in_order[-1])


def leading_run(in_order: Sequence[StoredRun]) -> StoredRun:
    """The newest run against the base by which these are judged.

    That is the newest base, but a check by hand often names another than CI's, and must not hide what CI found. So
    neither a run in turn displaces an unpaired one, nor a selection a whole run.
    """
    regular = [run for run in in_order if run.purpose == "regular"] or in_order[-1:]
    base = max(reversed(regular), key=lambda run: (not run.paired_with, not run.partial)).pull_base
    return newest_regular([run for run in in_order if run.pull_base == base])


def _not_replaced(in_order: Sequence[StoredRun]) -> list[StoredRun]:
    """The runs against the leading base, and later runs in turn, which bring their own.

    A merge with another trunk is other code, so its unpaired results cannot be pooled with these.
    """
    base = leading_run(in_order).pull_base
    since = itertools.dropwhile(lambda run: run.pull_base != base, in_order)
    return [run for run in since if run.pull_base == base or (run.purpose == "regular" and run.paired_with)]


def by_stream(
    connection: Connection, project: Project, found: Iterable[StoredRun]
) -> list[tuple[Stream, list[StoredRun]]]:
    grouped = defaultdict(list)
    for run in found:
        grouped[run.stream_id].append(run)
    return [
        (stream, grouped[stream.id]) for stream in streams.of_project(connection, project.id) if stream.id in grouped
    ]


def _is_judged_by_own_ci(connection: Connection, project: Project, number: int, found: Sequence[StoredRun]) -> bool:
    """Whether the project's own CI is among these runs, beside others.

    A worker is not CI. Nor is a run in turn that came after the untrusted ones: somebody checked those by hand.
    """
    first_untrusted = min((run.id for run in found if not run.trusted and run.purpose == "regular"), default=None)
    if first_untrusted is None:
        return False
    trusted = [run for run in found if run.trusted and run.purpose == "regular"]
    if any(not run.paired_with for run in trusted):
        return True
    earlier = {run.id for run in trusted if run.id < first_untrusted}
    return bool(earlier and earlier - jobs.runs_for_pull(connection, project.id, number))


def _outweighed(
    connection: Connection,
    project: Project,
    number: int,
    of_head: Sequence[StoredRun],
    grouped: Sequence[tuple[Stream, list[StoredRun]]],
) -> set[int]:
    """The ids of the untrusted runs that the project's own CI overrules: all but those that meet a requirement."""
    if not _is_judged_by_own_ci(connection, project, number, of_head):
        return set()
    own = [stream for stream, its_runs in grouped if any(run.trusted and run.purpose == "regular" for run in its_runs)]
    unmet = project.settings.policy.unmet_by([(stream.testbed, stream.suite) for stream in own])
    outweighed = set()
    for stream, its_runs in grouped:
        if not any(need.is_met_by(stream.testbed, stream.suite) for need in unmet):
            outweighed |= {run.id for run in its_runs if not run.trusted and run.purpose == "regular"}
    return outweighed - jobs.runs_for_pull(connection, project.id, number)
