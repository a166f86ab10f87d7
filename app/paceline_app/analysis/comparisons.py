"""Comparisons of pushes and of any two commits: chooses the runs, and has the core judge them."""

import contextlib
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from pydantic import BaseModel

from paceline import upgrades
from paceline.comparison import Baseline, Comparison
from paceline.facts import HOST_FACTS, STEADY_COMMITS, note_of_changes
from paceline.text import listed, short_sha
from paceline.upgrades import Differences
from paceline.verdicts import judge
from paceline.verdicts.cost_matrices import GAP_RUNS
from paceline.verdicts.edits import edit_notes
from paceline_app.analysis import expectations
from paceline_app.analysis.baseline import Base
from paceline_app.analysis.pushes import Push, by_stream, leading_run
from paceline_app.analysis.sources import Sources, evidence_of, lacks_baseline
from paceline_app.errors import NoRunsError
from paceline_app.store import acceptances, commits, revisions, run_contexts, runs, streams, trunk
from paceline_app.store.commits import StoredCommit
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project
from paceline_app.store.runs import StoredRun
from paceline_app.store.streams import StreamKey

_LARGE_SERIES = 1000
_large_turn = threading.Lock()  # Judging takes about 5.5 kB for each series, so large comparisons go one at a time.
_NAMED_STREAMS = 3


@dataclass(frozen=True)
class Compared:
    """A comparison with the runs behind it, for those who show more than its rows."""

    comparison: Comparison
    sources: dict[StreamKey, Sources]
    differences: Differences | None = None  # Set when the two sides are interpreters.


class JudgedPush(BaseModel):
    """All that follows from a push's evidence alone. `workers.pulls` adds what depends on the time and the workers."""

    head: str  # As `Push` has it.
    comparison: Comparison
    lacking_baseline: list[StreamKey] = []
    absent: list[StreamKey] = []  # Pull requests usually have these.
    coming: list[str] = []  # Runs of the base that are on their way, and would settle a suspect.


def of_push(connection: Connection, project: Project, push: Push) -> JudgedPush:
    """Judge a push against its base, from scratch. `judged.of_push` does so only when the evidence has changed."""
    awaiting = expectations.unreported(project, push)
    if not push.runs:
        pending = Comparison.of(push.of_pull[-1].pull_base or "", push.head, [], awaiting=awaiting or ["its first run"])
        return JudgedPush(head=push.head, comparison=pending)
    parts, bases = _chosen_for(connection, project, push)
    newest = leading_run(push.runs)
    base = bases[newest.pull_base].sha if newest.pull_base in bases else newest.pull_base
    absent = [(each.testbed, each.suite) for each in expectations.usual_but_absent(connection, project, push)]
    lack = "No whole run" if any(part.key in absent for part in parts) else "Nothing"
    doubts = [f"{lack} from {_named(absent)}, which pull requests usually have: check that job."] if absent else []
    notes = [*_stack_notes(connection, project, newest, parts), *push.notes]
    placed = {each.sha: each for each in bases.values()}
    in_turn = run_contexts.of_runs(connection, [run.id for run in push.runs if run.paired_with])
    notes[:0] = edit_notes(context.edits for context in in_turn.values())
    comparison, lacking = _judged(
        connection, project, (base or "", newest.pull_head or ""), parts, placed, awaiting, notes, doubts
    )
    in_question = {(row.testbed, row.suite) for row in comparison.rows if row.counts_as == "suspect" and not row.paired}
    coming = [
        f"trunk's run of the base on {part.place}"
        for part in parts
        if part.key in in_question
        and expectations.is_base_on_its_way(connection, project, placed[part.base.commit], part)
    ]
    return JudgedPush(head=push.head, comparison=comparison, lacking_baseline=lacking, absent=absent, coming=coming)


def sources_of_push(connection: Connection, project: Project, push: Push) -> dict[StreamKey, Sources]:
    return {part.key: part for part in _chosen_for(connection, project, push)[0]}


def _chosen_for(connection: Connection, project: Project, push: Push) -> tuple[list[Sources], dict[str, Base]]:
    """The push's sources, and its bases by the SHA that its runs gave."""
    newest = [leading_run(its_runs) for _, its_runs in push.by_stream]
    contexts = run_contexts.of_runs(connection, [run.id for run in newest])
    parts, bases, present = [], {}, _start_of_present(connection, project, push)
    for (stream, its_runs), run in zip(push.by_stream, newest, strict=True):
        sha, context = run.pull_base or "", contexts[run.id]
        if sha not in bases:
            bases[sha] = Base(connection, project, sha, context.base_ancestors)
        side = bases[sha].side(stream.id, push.number)
        # Only the branch that it will land on can excuse it.
        named = (context.pull_target, *(each.branch for each in side.runs[-1:] if each.pull_number is None))
        branch = next((each for each in named if each and project.settings.tracks(each)), project.settings.trunk)
        later = bases[sha].later(stream.id, branch, [run.sha, run.pull_head or run.sha], push.number)
        part = Sources.of(connection, stream, side, its_runs, later)
        others = {each.pull_base for each in its_runs if each.pull_base} - {sha}
        is_behind = later and present and branch == project.settings.trunk and later[-1].commit.position < present
        accepted = acceptances.by_slot(connection, stream.id, push.number)
        parts.append(replace(part, accepted=accepted, other_bases=others, later_is_current=not is_behind))
    return _with_additions(connection, project, parts), bases


def _start_of_present(connection: Connection, project: Project, push: Push) -> int | None:
    """The position from which a run tells trunk's present level, or its level when the push landed."""
    shas = list({sha for run in push.runs for sha in (run.sha, run.pull_head) if sha})
    landed = commits.landing_position(connection, project.id, shas, push.number)
    found = trunk.newest_commits(connection, project, 1, GAP_RUNS - 1, before=landed)
    return found[0].position if found else None


def _with_additions(connection: Connection, project: Project, parts: list[Sources]) -> list[Sources]:
    """Mark the streams that trunk lacks as new, unless one that trunk has is gone: then they may be it, renamed."""
    baselines = {part.base.sha for part in parts if part.base.sha}
    if not baselines or all(part.base.runs for part in parts):
        return parts
    at_base = [run for sha in baselines for run in runs.at_commit(connection, project.id, sha)]
    tracked = {run.stream_id for run in at_base if run.pull_number is None and run.purpose == "regular"}
    if not tracked <= {part.stream.id for part in parts}:
        return parts
    return [replace(part, is_new=not (part.base.runs or part.later)) for part in parts]


def of_revisions(connection: Connection, project: Project, base_name: str, head_name: str) -> Compared:
    """Compare any two commits, branches or tags. A stream that skipped the head is judged at its nearest ancestor."""
    base = Base(connection, project, revisions.resolve(connection, project.id, base_name, "base"))
    head = revisions.resolve(connection, project.id, head_name, "head")
    at_head = dict(by_stream(connection, project, _runs_of_commit(connection, project, head)))
    if not at_head:
        raise NoRunsError(f"head: commit {head[:12]} has no runs")
    before_head = Base(connection, project, head) if commits.find(connection, project.id, head) else None
    parts, notes, unseen = [], [], []
    for stream in streams.of_project(connection, project.id):
        if stream not in at_head and not before_head:
            continue
        side, place = base.side(stream.id), f"{stream.testbed}/{stream.suite}"
        head_runs = at_head.get(stream)
        if not head_runs and before_head and side.runs:
            if (nearest := before_head.side(stream.id)).sha not in (None, side.sha):
                head_runs, stand_in = nearest.runs, short_sha(nearest.runs[0].sha)
                notes.append(f"On {place}, {short_sha(head)} was not measured, so the head is the earlier {stand_in}.")
            elif side.exact and side.is_dense and expectations.counts_for_gate(connection, project, stream, side.runs):
                unseen.append((stream.testbed, stream.suite))
            elif side.exact:
                notes.append(f"On {place}, nothing was measured after {short_sha(base.sha)}.")
        if head_runs:
            parts.append(Sources.of(connection, stream, side, head_runs))
    doubts = [f"Nothing from {_named(unseen)} since the base: measure the head there."] if unseen else []
    parts = _with_additions(connection, project, parts)
    differences = _of_interpreters(connection, next(iter(at_head.values()))[0], base.sha)
    notes += [] if differences is None else [upgrades.describe(differences)]
    comparison, _ = _judged(connection, project, (base.sha, head), parts, {base.sha: base}, [], notes, doubts)
    return Compared(comparison, {part.key: part for part in parts}, differences)


def _of_interpreters(connection: Connection, run: StoredRun, base: str) -> Differences | None:
    if (run.branch, run.paired_with) != (upgrades.BRANCH, base):
        return None
    return upgrades.differences_in(run_contexts.get(connection, run.id).host_facts)


def _runs_of_commit(connection: Connection, project: Project, sha: str) -> list[StoredRun]:
    """The project's own. Untrusted ones speak only for a commit that it does not know, and of one pull request."""
    at_commit, at_pull_head = (
        runs.at_commit(connection, project.id, sha),
        runs.at_pull_head(connection, project.id, sha),
    )
    # A pull request's run never speaks for a commit that was measured in its own right.
    for found in ([run for run in at_commit if run.pull_number is None], at_commit, at_pull_head):
        if own := [run for run in found if run.trusted]:
            return own
    if not (found := at_commit or at_pull_head) or commits.find(connection, project.id, sha):
        return []
    first = min(found, key=lambda run: run.id)
    return [run for run in found if run.pull_number == first.pull_number]


def as_if_pull(connection: Connection, project: Project, commit: StoredCommit) -> Compared:
    """A trunk commit against the one that each stream measured before it, knowing nothing of what came later."""
    parts = []
    for stream in streams.of_project(connection, project.id):
        pair = trunk.measured(connection, project, stream.id, trunk.up_to(commit), last=2)
        if len(pair) == 2 and pair[1].commit.sha == commit.sha:
            side = Base(connection, project, pair[0].commit.sha).side(stream.id)
            parts.append(Sources.of(connection, stream, side, pair[1].runs))
    comparison, _ = _judged(connection, project, (commit.parent or "", commit.sha), parts, {}, [], [], [])
    return Compared(comparison, {part.key: part for part in parts})


def _judged(
    connection: Connection,
    project: Project,
    sides: tuple[str, str],
    parts: Sequence[Sources],
    bases: Mapping[str, Base],
    awaiting: Iterable[str],
    notes: Iterable[str],
    doubts: Iterable[str],
) -> tuple[Comparison, list[StreamKey]]:
    """The comparison, and the streams that lack a baseline."""
    is_large = sum(len(part.catalog) for part in parts) > _LARGE_SERIES
    with _large_turn if is_large else contextlib.nullcontext():
        evidence = [evidence_of(connection, part) for part in parts]
        judgement = judge(evidence, project.settings.policy)
    lacking = [part for part, its in zip(parts, evidence, strict=True) if lacks_baseline(its)]
    of_baselines = [_baseline_note(part, bases[part.base.commit]) for part in lacking if part.base.commit in bases]
    of_facts = [note for part in parts for note in _notes_of_facts(connection, part)]
    of_facts += _disturbance_notes(connection, parts)
    comparison = Comparison.of(
        *sides,
        judgement.rows,
        baselines=[
            Baseline(testbed=part.stream.testbed, suite=part.stream.suite, commit=part.base.sha, exact=part.base.exact)
            for part in parts
        ],
        awaiting=[*awaiting, *expectations.unreported_shards(parts)],
        notes=dict.fromkeys([*of_baselines, *of_facts, *notes, *judgement.notes]),
        doubts=[*judgement.doubts, *doubts],
    )
    return comparison, [part.key for part in lacking]


def _named(keys: Sequence[StreamKey]) -> str:
    return listed(["/".join(key) for key in keys], _NAMED_STREAMS)


def _baseline_note(part: Sources, base: Base) -> str:
    commit = short_sha(base.sha)
    if part.base.sha:
        return f"On {part.place}, {commit} was not measured, so the baseline is the earlier {short_sha(part.base.sha)}."
    if base.is_placed:
        return f"On {part.place}, neither {commit} nor an ancestor of it was measured: there is no baseline."
    return f"No run of trunk leads to the base {commit}: measure trunk, or upload with more git history."


def _disturbance_notes(connection: Connection, parts: Sequence[Sources]) -> Iterator[str]:
    for part in parts:
        for side, its_runs in (("base", part.base.runs), ("head", part.head_runs)):
            on_gpus = [run.id for run in its_runs if run.host[HOST_FACTS.index("gpu")]]
            for context in run_contexts.of_runs(connection, on_gpus).values():
                if cause := context.host_facts.get("disturbed"):
                    yield f"On {part.place}, a run of the {side} was disturbed: {str(cause)[:200]}."


def _notes_of_facts(connection: Connection, part: Sources) -> list[str]:
    """Runs in turn had one environment for both sides, so what the base's own runs had says nothing of them."""
    apart = [run for run in part.head_runs if not run.paired_with]
    if not (apart and part.base.runs):
        return []
    earlier = [each.runs for each in part.base.history[-STEADY_COMMITS:] if each.commit.sha != part.base.sha]
    groups = [*earlier[1 - STEADY_COMMITS :], part.base.runs, apart]
    *trunk_facts, head_facts = run_contexts.facts_of(connection, [[run.id for run in group] for group in groups])
    return note_of_changes(trunk_facts, head_facts, part.place)


def _stack_notes(connection: Connection, project: Project, run: StoredRun, parts: Sequence[Sources]) -> list[str]:
    below = {each.pull_number for part in parts for each in part.base.runs if each.pull_number is not None}
    if below:
        return [f"Compared with pull request {number}, which this one is stacked on." for number in sorted(below)]
    if all(part.base.exact or not part.base.runs for part in parts):
        return []
    target = run_contexts.get(connection, run.id).pull_target
    if target and not project.settings.tracks(target):
        return ["The pull request below this one was not measured, so these changes are those of the whole stack."]
    return []
