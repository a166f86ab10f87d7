"""Tracing trunk's steps to their commits. A bisection has no state but its jobs, from which each next step follows."""

import math
from collections import defaultdict
from collections.abc import Sequence

from paceline.jobs import BenchmarkName, Task, is_git_sha
from paceline.stats.bisection import Decision, Probe, confirms, decide, effect_between
from paceline.verdicts.paired import judge_paired
from paceline.verdicts.pairs import pairs_of
from paceline.wire import Result
from paceline_app.store import catalog, commits, events, jobs, results, runs, streams
from paceline_app.store.changes import Bisection, StoredChange
from paceline_app.store.database import Connection
from paceline_app.store.jobs import Job, PlannedJob
from paceline_app.store.projects import Project
from paceline_app.store.streams import Stream, StreamKey

MOST_JOBS = 30
_PAIRS, _PAIRS_AS_EVIDENCE = 4, 8
_MOST_SERIES = 20  # The largest changes of an event are followed. The others are tried at those ones' culprits.
_NEWEST_EVENTS = 10  # An imported history brings many old steps.
_LONGEST_RANGE = 5000

Conclusion = tuple[int, StoredChange]  # A stream's id, and its change with `bisection` set.


def advance(
    connection: Connection, project: Project, offered: set[StreamKey]
) -> tuple[list[PlannedJob], list[Conclusion]]:
    planned_jobs: list[PlannedJob] = []
    conclusions: list[Conclusion] = []
    by_id = {stream.id: stream for stream in streams.of_project(connection, project.id)}
    for (stream_id, *_), found in _ranges(connection, project).items():
        stream = by_id[stream_id]
        if (stream.testbed, stream.suite) in offered and any(change.bisection is None for change in found):
            outcome = BisectionSearch(connection, project, stream, found).advance()
            if isinstance(outcome, PlannedJob):
                planned_jobs.append(outcome)
            else:
                conclusions += [(stream_id, change) for change in outcome]
    return planned_jobs, conclusions


def _ranges(connection: Connection, project: Project) -> dict[tuple[int, str, str], list[StoredChange]]:
    """The regressions that are still in force, by stream and range of commits."""
    ranges = defaultdict(list)
    if project.settings.workers.bisect_steps:
        newest = events.newest(
            connection, project.id, states=events.OPEN_STATES, kind="step", only_regressions=True, limit=_NEWEST_EVENTS
        )
        for _, _, stream_id, change in events.changes_in(connection, project.id, [event.id for event in newest]):
            is_in_force = change.regression and change.recovered_sha is None
            if is_in_force and is_git_sha(change.previous_sha) and is_git_sha(change.sha):
                ranges[stream_id, change.previous_sha, change.sha].append(change)
    graph = commits.find_all(connection, project.id, {sha for *_, sha in ranges})
    return {key: found for key, found in ranges.items() if graph[key[2]].parent != key[1]}


def _size(change: StoredChange) -> float:
    return effect_between(change.before, change.after, (change.before, change.after))


class BisectionSearch:
    """The series of one stream that stepped in one range. They share measurements, and each has its own culprit."""

    def __init__(self, connection: Connection, project: Project, stream: Stream, found: Sequence[StoredChange]) -> None:
        self._project, self._stream = project, stream
        self._changes = sorted(found, key=_size, reverse=True)
        self._catalog = catalog.load(connection, stream)
        first, last = found[0].previous_sha, found[0].sha
        self._subject = f"{first}..{last}"
        line = commits.first_parents(connection, project.id, last, _LONGEST_RANGE, until=first)
        # Where uploads did not tell what lies between, the first measurement brings the ancestry from git.
        self._is_connected = line[-1].parent == first
        self._line = [first, *(commit.sha for commit in reversed(line))] if self._is_connected else [first, last]
        self._jobs = jobs.of_bisection(connection, project.id, (stream.testbed, stream.suite), self._subject)
        stored = runs.with_ids(connection, project.id, [job.run_id for job in self._jobs if job.run_id is not None])
        self._results = {run.id: results.load(connection, self._catalog, [run]) for run in stored}
        self._ended = [job for job in self._jobs if job.state in ("done", "failed")]

    def advance(self) -> PlannedJob | list[StoredChange]:
        """The job that should be open, or else the changes that have their conclusion now."""
        if running := next((job for job in self._jobs if job.is_open), None):
            return running
        if any(job.state == "failed" and not job.broken for job in self._ended):
            return []  # Until somebody has it tried again.
        followed = self._changes[:_MOST_SERIES]
        steps = [self._step(change) for change in followed]
        if wanted := [(change, step) for change, step in zip(followed, steps, strict=True) if step.state == "measure"]:
            return self._planned(wanted[0][1], followed)
        decided = list(zip(followed, steps, strict=True))
        others = [change for change in self._changes[_MOST_SERIES:] if change.bisection is None]
        for culprit in dict.fromkeys(step for step in steps if step.state == "found"):
            asked = {name.identity for job in self._direct(culprit) for name in job.task.benchmarks}
            if untried := [change for change in others if self._benchmark(change).identity not in asked]:
                return self._planned(culprit, untried)
            confirmed = {change.slot for change in others if confirms(_size(change), self._effects(culprit, change))}
            decided += [(change, culprit) for change in others if change.slot in confirmed]
            others = [change for change in others if change.slot not in confirmed]
        unreproduced = all(step.state == "not-reproduced" for step in steps)
        rest = steps[0] if unreproduced else Decision("unsettled", 0, len(self._line) - 1)
        decided += [(change, rest) for change in others]
        return [self._concluded(change, step) for change, step in decided if change.bisection is None]

    def _benchmark(self, change: StoredChange) -> BenchmarkName:
        return BenchmarkName.of(self._catalog.series[change.slot].identity)

    def _direct(self, step: Decision) -> list[Job]:
        ends = self._line[step.base], self._line[step.head]
        return [job for job in self._ended if (job.task.base, job.task.head) == ends]

    def _evidence(self, step: Decision, change: StoredChange) -> list[Result]:
        return [result for job in self._direct(step) if (result := self._result(job, change)) and pairs_of([result])]

    def _effects(self, step: Decision, change: StoredChange) -> list[float]:
        evidence = self._evidence(step, change)
        return [effect_between(*pair, (change.before, change.after)) for each in evidence for pair in pairs_of([each])]

    def _step(self, change: StoredChange) -> Decision:
        number = {sha: index for index, sha in enumerate(self._line)}
        benchmark = self._benchmark(change)
        probes, broken = [], {index for sha, index in number.items() if not is_git_sha(sha)}
        for job in self._ended:
            base, head = number.get(job.task.base or ""), number.get(job.task.head)
            if base is None or head is None:
                continue
            result = self._result(job, change)
            if job.broken:
                broken.add(number[job.broken])
            elif result and (pairs := pairs_of([result])):
                probes.append(
                    Probe(base, head, [effect_between(*pair, (change.before, change.after)) for pair in pairs])
                )
            elif benchmark in job.task.benchmarks and job.run_id in self._results:
                broken.add(base if result and result.samples else head)
        step = decide(len(self._line) - 1, _size(change), probes, broken, len(self._ended) < MOST_JOBS)
        return step._replace(state="unsettled") if step.state == "found" and not self._is_connected else step

    def _result(self, job: Job, change: StoredChange) -> Result | None:
        return next(iter(self._results.get(job.run_id or 0, {}).get(change.slot, [])), None)

    def _planned(self, step: Decision, followed: Sequence[StoredChange]) -> PlannedJob:
        base, head = self._line[step.base], self._line[step.head]
        is_evidence = step.base > 0 or step.head in (1, len(self._line) - 1)
        identities = (self._catalog.series[change.slot].identity for change in followed)
        task = Task(
            kind="bisect",
            suite=self._stream.suite,
            head=head,
            base=base,
            branch=self._project.settings.trunk,
            vouched=[base, head],
            benchmarks=[BenchmarkName.of(identity) for identity in dict.fromkeys(identities)],
            pairs=_PAIRS_AS_EVIDENCE if is_evidence else _PAIRS,
        )
        key = repr(("bisect", self._subject, self._stream.id, len(self._ended)))
        return PlannedJob(key=key, testbed=self._stream.testbed, task=task, subject=self._subject)

    def _concluded(self, change: StoredChange, step: Decision) -> StoredChange:
        assert step.state != "measure"
        base, head = self._line[step.base], self._line[step.head]
        bisection = Bisection(
            outcome="range" if step.state == "found" and step.head - step.base > 1 else step.state,
            previous=base,
            commit=head,
            measurements=len(self._ended),
            skipped=[job.broken for job in self._ended if job.broken],
        )
        if evidence := self._evidence(step, change):
            finding = judge_paired(self._catalog.series[change.slot], evidence, floor=0, rows=1)
            interval = finding.interval if finding.interval and all(map(math.isfinite, finding.interval)) else None
            known = {"change": finding.change, "interval": interval, "evidence": finding.reason}
            bisection = bisection.model_copy(update=known)
        return change._replace(bisection=bisection.model_dump(mode="json"))
