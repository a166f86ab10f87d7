"""Comparisons of pull requests and of any two commits: gathers the evidence and has the core judge it."""

import contextlib
import functools
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from paceline.comparison import Baseline, Comparison
from paceline.evidence import HOST_FACTS, Evidence, RunMatrix
from paceline.text import short_sha
from paceline.verdicts import judge
from paceline.wire import Result, same_commit
from paceline_app.analysis.baseline import Base, BaseSide, awaited_shards
from paceline_app.errors import NoRunsError
from paceline_app.store import catalog, pulls, results, revisions, run_contexts, runs, streams, trunk
from paceline_app.store.catalog import Catalog
from paceline_app.store.commits import StoredCommit
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project
from paceline_app.store.runs import StoredRun
from paceline_app.store.streams import Stream, StreamKey
from paceline_app.store.trunk import MeasuredCommit

_LARGE_SERIES = 1000
_large_turn = threading.Lock()  # Judging takes about 5.5 kB for each series, so large comparisons go one at a time.


@dataclass(frozen=True)
class ComparedStream:
    """What a comparison rests on in one stream."""

    stream: Stream
    catalog: Catalog
    base: BaseSide
    head_runs: list[StoredRun]
    evidence: Evidence


@dataclass(frozen=True)
class Compared:
    """A comparison with what lies behind it, for those who show more than its rows.

    The evidence's loaders use the connection that made this, so they work only inside that transaction.
    """

    comparison: Comparison
    streams: dict[StreamKey, ComparedStream]


def of_pull(connection: Connection, project: Project, number: int, head: str | None = None) -> Compared:
    """A pull request's newest head, or the given one, against its base. `workers.pulls` adds what workers will do."""
    all_runs = runs.of_pull(connection, project.id, number)
    pull = pulls.find(connection, project.id, number)
    return _of_push(connection, project, number, head or newest_head(pull, all_runs), all_runs)


def _of_push(
    connection: Connection, project: Project, number: int, head: str | None, all_runs: Sequence[StoredRun]
) -> Compared:
    head_runs = [run for run in all_runs if head and _is_run_of(run, head)]
    if not head_runs:
        return _awaited(project, number, head, all_runs)
    parts, bases, notes = [], {}, []
    for stream, reported in _by_stream(connection, project, head_runs):
        stream_runs = _most_trusted(reported)
        newest = newest_regular(stream_runs)
        sha = newest.pull_base or ""
        if sha not in bases:
            bases[sha] = Base(connection, project, sha, run_contexts.get(connection, newest.id).base_ancestors)
        base = bases[sha]
        # An earlier merge with an older trunk is other code, and cannot be pooled with this one.
        of_this_base = [run for run in stream_runs if run.pull_base == sha]
        later = base.later(stream.id, [newest.sha, newest.pull_head or newest.sha], number)
        part = _gather(connection, stream, base, base.side(stream.id, number), of_this_base, later)
        accepted = part.catalog.by_column(pulls.accepted(connection, stream.id, number))
        parts.append(replace(part, evidence=replace(part.evidence, accepted=accepted)))
        notes += [*_baseline_notes(part, base), *_disturbance_notes(connection, part)]
    newest = newest_regular(head_runs)
    notes += _stack_notes(connection, project, newest, parts)
    base_sha = bases[newest.pull_base].sha if newest.pull_base in bases else newest.pull_base
    return _judged(project, base_sha or "", newest.pull_head or "", parts, _unreported(project, parts), notes)


def of_revisions(connection: Connection, project: Project, base_name: str, head_name: str) -> Compared:
    """Compare any two commits, branches or tags."""
    base = Base(connection, project, revisions.resolve(connection, project.id, base_name, "base"))
    head = revisions.resolve(connection, project.id, head_name, "head")
    at_head = runs.at_commit(connection, project.id, head) or runs.at_pull_head(connection, project.id, head)
    if not at_head:
        raise NoRunsError(f"head: commit {head[:12]} has no runs")
    parts, notes = [], []
    for stream, stream_runs in _by_stream(connection, project, at_head):
        # A pull request's run never speaks for a commit that was measured in its own right.
        head_runs = [run for run in stream_runs if run.pull_number is None] or stream_runs
        parts.append(_gather(connection, stream, base, base.side(stream.id), head_runs, later=[]))
        notes += [*_baseline_notes(parts[-1], base), *_disturbance_notes(connection, parts[-1])]
    return _judged(project, base.sha, head, parts, [], notes)


def as_if_pull(connection: Connection, project: Project, commit: StoredCommit) -> Compared:
    """A trunk commit against the one that each stream measured before it, knowing nothing of what came later."""
    parts = []
    for stream in streams.of_project(connection, project.id):
        pair = trunk.measured(connection, project, stream.id, trunk.up_to(commit), last=2)
        if len(pair) == 2 and pair[1].commit.sha == commit.sha:
            base = Base(connection, project, pair[0].commit.sha)
            parts.append(_gather(connection, stream, base, base.side(stream.id), pair[1].runs, later=[]))
    return _judged(project, commit.parent or "", commit.sha, parts, [], [])


def newest_head(pull: pulls.StoredPull | None, its_runs: Sequence[StoredRun]) -> str | None:
    """The head that the forge names, else the one whose run started last."""
    if pull and pull.forge_head:
        return pull.forge_head
    return newest_regular(its_runs).pull_head if its_runs else None


def newest_regular(in_order: Sequence[StoredRun]) -> StoredRun:
    # Measuring an old head again, to confirm it, does not make it the newest.
    return next((run for run in reversed(in_order) if run.purpose == "regular"), in_order[-1])


def _is_run_of(run: StoredRun, head: str) -> bool:
    return same_commit(head, run.pull_head or "") or same_commit(head, run.sha)


def _most_trusted(found: list[StoredRun]) -> list[StoredRun]:
    """The runs that count: the project's own CI outweighs a pull-only credential. Confirmations always count."""
    if any(run.trusted and run.purpose == "regular" for run in found):
        return [run for run in found if run.trusted or run.purpose != "regular"]
    return found


def _awaited(project: Project, number: int, head: str | None, earlier: Sequence[StoredRun]) -> Compared:
    """The comparison of a head without runs: pending if earlier heads had some, and otherwise an error."""
    if not earlier or not head:
        raise NoRunsError(f"pull request {number} has no runs yet")
    return _judged(project, earlier[-1].pull_base or "", head, [], _unreported(project, []) or ["its first run"], [])


def _by_stream(
    connection: Connection, project: Project, found: Iterable[StoredRun]
) -> list[tuple[Stream, list[StoredRun]]]:
    grouped = defaultdict(list)
    for run in found:
        grouped[run.stream_id].append(run)
    return [
        (stream, grouped[stream.id]) for stream in streams.of_project(connection, project.id) if stream.id in grouped
    ]


def _gather(
    connection: Connection,
    stream: Stream,
    base: Base,
    side: BaseSide,
    head: list[StoredRun],
    later: list[MeasuredCommit],
) -> ComparedStream:
    """Read the evidence of one stream."""
    on_trunk = [run for each in (*side.history, *later) for run in each.runs]
    series = catalog.of_runs(connection, stream, [*on_trunk, *side.runs, *head])
    paired_runs = [run for run in head if run.paired_with and same_commit(run.paired_with, base.sha)]
    # A bisection's runs count only as a pair with this very base; a confirmation's only where they are paired.
    single_runs = [
        run for run in head if run.purpose == "regular" or (run.purpose == "confirm" and not run.paired_with)
    ]
    by_host = runs.by_host(single_runs)
    head_matrix = results.matrix(connection, series, by_host)
    evidence = Evidence(
        testbed=stream.testbed,
        suite=stream.suite,
        series=series.series,
        history=results.matrix(connection, series, trunk.rounds(side.history)),
        base=results.matrix(connection, series, runs.rounds(side.runs)),
        head=head_matrix,
        later=results.matrix(connection, series, trunk.rounds(later)),
        base_results=functools.partial(results.load, connection, series, side.runs),
        head_results=functools.partial(results.load, connection, series, single_runs),
        paired=_paired(connection, series, paired_runs, by_host, head_matrix),
        base_is_exact=side.exact,
        head_is_complete=any(run.purpose == "regular" and not run.partial for run in head)
        and not awaited_shards(head)[0],
    )
    return ComparedStream(stream, series, side, head, evidence)


def _paired(
    connection: Connection, series: Catalog, paired: list[StoredRun], single: list[list[StoredRun]], head: RunMatrix
) -> dict[int, list[Result]]:
    """The paired results by column. Those of regular runs are also taken out of `head`, so none counts twice."""
    found: dict[int, list[Result]] = defaultdict(list)
    row_of = {run.id: row for row, group in enumerate(single) for run in group}
    for run in paired:
        for column, (result, *_) in results.load(connection, series, [run]).items():
            if result.baseline:
                found[column].append(result)
                if run.id in row_of:
                    head.values[row_of[run.id], column] = np.nan
                    head.failed[row_of[run.id], column] = False
    return dict(found)


def lacks_baseline(part: ComparedStream) -> bool:
    """Whether the head has unpaired results, and the base itself has none to set against them."""
    is_all_paired = bool(part.evidence.paired) and not np.isfinite(part.evidence.head.values).any()
    return not part.base.exact and not is_all_paired


def _baseline_notes(part: ComparedStream, base: Base) -> list[str]:
    where = f"{part.stream.testbed}/{part.stream.suite}"
    if not lacks_baseline(part):
        return []
    commit = short_sha(base.sha)
    if part.base.sha:
        return [f"On {where}, {commit} was not measured, so the baseline is the earlier {short_sha(part.base.sha)}."]
    if base.is_placed:
        return [f"On {where}, neither {commit} nor an ancestor of it was measured: there is no baseline."]
    return [f"No run of trunk leads to the base {commit}: measure trunk, or upload with more git history."]


def _disturbance_notes(connection: Connection, part: ComparedStream) -> Iterator[str]:
    for side, its_runs in (("base", part.base.runs), ("head", part.head_runs)):
        on_gpus = [run.id for run in its_runs if run.host[HOST_FACTS.index("gpu")]]
        for context in run_contexts.of_runs(connection, on_gpus).values():
            if cause := context.host_facts.get("disturbed"):
                where = f"{part.stream.testbed}/{part.stream.suite}"
                yield f"On {where}, a run of the {side} was disturbed: {str(cause)[:200]}."


def _stack_notes(
    connection: Connection, project: Project, run: StoredRun, parts: Sequence[ComparedStream]
) -> list[str]:
    below = {each.pull_number for part in parts for each in part.base.runs if each.pull_number is not None}
    if below:
        return [f"Compared with pull request {number}, which this one is stacked on." for number in sorted(below)]
    if all(part.base.exact or not part.base.runs for part in parts):
        return []
    target = run_contexts.get(connection, run.id).pull_target
    if target and not project.settings.tracks(target):
        return ["The pull request below this one was not measured, so these changes are those of the whole stack."]
    return []


def _unreported(project: Project, parts: Sequence[ComparedStream]) -> list[str]:
    reported = [part.stream for part in parts if any(run.purpose == "regular" for run in part.head_runs)]
    return [
        f"{need.testbed}/{need.suite}" if need.suite else need.testbed
        for need in project.settings.policy.required
        if not any(stream.testbed == need.testbed and need.suite in (None, stream.suite) for stream in reported)
    ]


def _judged(
    project: Project, base: str, head: str, parts: list[ComparedStream], awaiting: list[str], notes: list[str]
) -> Compared:
    for part in parts:
        outstanding, count = awaited_shards(part.head_runs)
        if outstanding:
            awaiting.append(f"{outstanding} of {count} shards of {part.stream.testbed}/{part.stream.suite}")
    is_large = any(len(part.catalog) > _LARGE_SERIES for part in parts)
    with _large_turn if is_large else contextlib.nullcontext():
        judgement = judge([part.evidence for part in parts], project.settings.policy)
    baselines = [
        Baseline(testbed=part.stream.testbed, suite=part.stream.suite, commit=part.base.sha, exact=part.base.exact)
        for part in parts
    ]
    notes = [*dict.fromkeys(notes), *judgement.notes]
    comparison = Comparison.of(
        base, head, judgement.rows, baselines=baselines, awaiting=awaiting, notes=notes, doubts=judgement.doubts
    )
    return Compared(comparison, {(part.stream.testbed, part.stream.suite): part for part in parts})
