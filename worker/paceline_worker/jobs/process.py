"""The process that builds and measures for one job. It has no token, and ends when the worker does.

Run as a module with a folder as its argument, it reads a `JobInput` from the folder and leaves a `JobOutput` there.
"""

import contextlib
import dataclasses
import difflib
import os
import signal
import sys
import threading
from pathlib import Path

from pydantic import BaseModel

from paceline.errors import PacelineError
from paceline.jobs import MAX_PROBLEM, Assignment, Failure
from paceline.units import format_value
from paceline.verdicts.paired import MIN_PAIRS_TO_CLEAR
from paceline.wire import Identity, Result, ResultFile
from paceline_worker.checkouts.build import BuildError
from paceline_worker.checkouts.cache import remove_tree
from paceline_worker.checkouts.sides import Side, revision_side
from paceline_worker.checkouts.workspace import Setup
from paceline_worker.harnesses.suites import SuiteFinder
from paceline_worker.host.processes import interrupt_on_termination
from paceline_worker.jobs import limits
from paceline_worker.measuring.harness import Suite
from paceline_worker.measuring.plan import Plan
from paceline_worker.measuring.rounds import Measurement, measure

INPUT, OUTPUT = "input.json", "output.json"


class JobInput(BaseModel):
    """A job, and how this worker measures. The latter comes from the worker's own flags and settings alone."""

    assignment: Assignment
    base: str | None  # In full.
    head: str
    repository: Path
    suite: str  # Its declared or bundled name, or its path in the repository.
    finder: SuiteFinder
    plan: Plan
    setup: Setup


class JobOutput(BaseModel):
    file: ResultFile | None = None
    failure: Failure | None = None


class _BrokenCommitError(PacelineError):
    def __init__(self, commit: str | None, message: str) -> None:
        super().__init__(message)
        self.commit = commit


class _JobLog:
    """Observes the measuring, and tells of each round as it begins."""

    def __init__(self, noun: str) -> None:
        self._noun, self._last = noun, -1

    def measuring(self, identity: Identity, round_: int, done: int, total: int | None) -> None:
        if round_ > self._last:
            self._last = round_
            self.note(f"Measuring in {self._noun} {round_ + 1}")

    def note(self, text: str) -> None:
        print(text, flush=True)

    def output(self, printed: bytes) -> None:
        """A job's log is read by others, and gets none of what a suite prints."""


def failure_of(error: object, **more: object) -> Failure:
    text = str(error) or type(error).__name__
    half = MAX_PROBLEM // 2 - 2
    shortened = text if len(text) <= MAX_PROBLEM else f"{text[:half]}\n…\n{text[-half:]}"
    return Failure.model_validate({"problem": shortened, **more})


def perform(job: JobInput) -> JobOutput:
    try:
        file = _measure(job)
    except _BrokenCommitError as error:
        return JobOutput(failure=failure_of(error, broken=error.commit, final=True))
    except PacelineError as error:
        return JobOutput(failure=failure_of(error))
    for result in file.results:
        print(f"{result.identity}: {_summary(result)}")
    # On trunk this would be recorded as every benchmark failing, when more likely this host lacks something.
    if not job.base and not any(result.samples for result in file.results):
        return JobOutput(failure=failure_of(f"every benchmark failed\n{file.results[0].error}"))
    return JobOutput(file=file)


def _summary(result: Result) -> str:
    sides = [result.baseline, result] if result.baseline else [result]
    return " → ".join(
        f"failed\n{side.error}\n" if side.error else format_value(side.value, result.unit) for side in sides
    )


def _measure(job: JobInput) -> ResultFile:
    task, log = job.assignment.task, _JobLog("pair" if job.base else "process")
    setup = dataclasses.replace(job.setup, build_timeout=job.assignment.limit_seconds)
    with contextlib.ExitStack() as stack:
        shas = filter(None, (job.base, job.head))
        sides = [stack.enter_context(revision_side(job.repository, sha, log.note)) for sha in shas]
        try:
            measurement = measure([_suite(job, sides[-1], log)], sides, _plan(job), setup, log)
        except BuildError as error:
            raise _BrokenCommitError(task.head if error.sha == job.head else task.base, str(error)) from None
    if not measurement.files:
        raise _BrokenCommitError(task.head, _why_nothing(job, measurement))
    return measurement.files[0]


def _why_nothing(job: JobInput, measurement: Measurement) -> str:
    problem = f"{job.suite} gives none of these benchmarks at {job.head[:12]}"
    wanted = job.assignment.task.benchmarks
    if measurement.skipped and (not wanted or str(wanted[0].identity) in measurement.skipped):
        return f"{problem}: this host skips them"
    if not (wanted and measurement.found):
        return problem
    uploaded = wanted[0].identity
    nearest = difflib.get_close_matches(str(uploaded), map(str, measurement.found), n=1, cutoff=0)[0]
    return (
        f"{problem}: CI uploads {uploaded}, and the nearest name here is {nearest}. If they are one benchmark, declare "
        "the suite's `cwd` or `rename` in this worker's paceline.toml"
    )


def _suite(job: JobInput, head: Side, log: _JobLog) -> Suite:
    """The commit's own; else the one in the worker's clone, so that a suite can measure what is older than itself."""
    task = job.assignment.task
    try:
        suite = job.finder.find(job.suite, [top for top in (head.folder, head.origin) if top], Path(), log.note)
    except PacelineError as error:
        raise _BrokenCommitError(task.head, f"there is no suite {job.suite} at {job.head[:12]}: {error}") from None
    return dataclasses.replace(suite, name=task.suite)  # The policy's patterns know it by this name.


def _plan(job: JobInput) -> Plan:
    assignment, task = job.assignment, job.assignment.task
    return dataclasses.replace(
        job.plan,
        identities=[benchmark.identity for benchmark in task.benchmarks] or None,
        budget=assignment.limit_seconds if task.pairs else assignment.pairing_seconds,
        policy=assignment.policy,
        other_rows=task.other_rows,
        # A brief look at what seems untouched would not overrule a result or a step that the service already has.
        least_pairs=task.pairs or (1 if task.kind == "pull" else MIN_PAIRS_TO_CLEAR),
        most_pairs=task.pairs,
        explaining_budget=min(job.plan.explaining_budget, assignment.limit_seconds / 10),
    )


def _end_with_worker() -> None:
    os.read(0, 1)  # The worker writes nothing, so this returns when it is gone.
    os.kill(os.getpid(), signal.SIGTERM)


def main(folder: Path) -> None:
    interrupt_on_termination()
    limits.adopt_orphans()
    threading.Thread(target=_end_with_worker, daemon=True).start()
    try:
        output = perform(JobInput.model_validate_json((folder / INPUT).read_bytes()))
    except KeyboardInterrupt:
        remove_tree(folder)  # A worker that was killed cannot.
        raise SystemExit(1) from None
    finally:
        limits.kill_all(limits.descendants(os.getpid()))
    (folder / OUTPUT).write_text(output.model_dump_json(exclude_none=True), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
