"""The process that builds and measures for one job. It has no token, and ends when the worker does.

Run as a module with a folder as its argument, it reads a `Brief` from the folder and leaves an `Outcome` there.
"""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from paceline.errors import PacelineError
from paceline.jobs import MAX_PROBLEM, Failure, Task
from paceline.policy import Policy
from paceline.units import format_value
from paceline.wire import Identity, Result, ResultFile
from paceline_worker.checkouts.build import Build, BuildError
from paceline_worker.checkouts.cache import Cache, remove_tree
from paceline_worker.checkouts.sides import Checkouts
from paceline_worker.checkouts.workspace import make_workspace
from paceline_worker.commands.options.measuring import interrupt_on_termination
from paceline_worker.harnesses.python.process import Launch
from paceline_worker.harnesses.python.sampling import Effort
from paceline_worker.jobs import limits as confinement
from paceline_worker.measuring.instruments.choice import Instruments
from paceline_worker.measuring.plan import Plan
from paceline_worker.measuring.rounds import measure_pair
from paceline_worker.measuring.runner import SuiteRunner
from paceline_worker.measuring.suite import Suite, find_suite
from paceline_worker.pairing.sides import Side

BRIEF, OUTCOME = "brief.json", "outcome.json"


class Method(BaseModel):
    """How this worker builds and measures. It comes from the worker's own flags and settings, never from a job."""

    testbed: str
    repository: Path
    cache: Path
    build: str | None
    import_path: list[Path]
    hang_timeout: float
    pin: bool
    instruments: Instruments


class Brief(BaseModel):
    method: Method
    task: Task
    suite: str  # Its path in the repository.
    base: str | None
    head: str
    policy: Policy
    pairing_seconds: float
    limit_seconds: float


class Outcome(BaseModel):
    file: ResultFile | None = None
    failure: Failure | None = None


class _BrokenCommitError(PacelineError):
    def __init__(self, commit: str | None, message: str) -> None:
        super().__init__(message)
        self.commit = commit


class _Log:
    """Tells of each pair or process as it begins."""

    def __init__(self, noun: str) -> None:
        self._noun, self._last = noun, -1

    def measuring(self, identity: Identity, process: int, done: int, total: int | None) -> None:
        if process > self._last:
            self._last = process
            self.note(f"Measuring in {self._noun} {process + 1}")

    def note(self, text: str) -> None:
        print(text, flush=True)


def failure_of(error: object, **more: object) -> Failure:
    text = str(error) or type(error).__name__
    half = MAX_PROBLEM // 2 - 2
    shortened = text if len(text) <= MAX_PROBLEM else f"{text[:half]}\n…\n{text[-half:]}"
    return Failure.model_validate({"problem": shortened, **more})


def perform(brief: Brief, scratch: Path) -> Outcome:
    try:
        file = _measure(brief, scratch)
    except _BrokenCommitError as error:
        return Outcome(failure=failure_of(error, broken=error.commit, final=True))
    except PacelineError as error:
        return Outcome(failure=failure_of(error))
    for result in file.results:
        print(f"{result.identity}: {_summary(result)}")
    # On trunk this would be recorded as every benchmark failing, when more likely this host lacks something.
    if not brief.base and not any(result.samples for result in file.results):
        return Outcome(failure=failure_of(f"every benchmark failed\n{file.results[0].error}"))
    return Outcome(file=file)


def _summary(result: Result) -> str:
    sides = [result.baseline, result] if result.baseline else [result]
    return " → ".join(
        f"failed\n{side.error}\n" if side.error else format_value(side.value, result.unit) for side in sides
    )


def _measure(brief: Brief, scratch: Path) -> ResultFile:
    method, task = brief.method, brief.task
    log = _Log("pair" if brief.base else "process")
    build = Build(method.build, brief.limit_seconds) if method.build else None
    checkouts = Checkouts(method.repository, build, cache=Cache(method.cache), note=log.note)
    launch = Launch(import_path=method.import_path, timeout=method.hang_timeout)
    with contextlib.ExitStack() as stack:
        head = stack.enter_context(_side(checkouts, brief.head, task.head))
        suite = _suite(brief, head)
        if brief.base:
            base = stack.enter_context(_side(checkouts, brief.base, task.base))
            file = measure_pair(base, head, suite, _plan(brief), launch, log)
        else:
            workspace = make_workspace(head, head, [suite], launch, scratch / "tree")
            effort = Effort(instruments=method.instruments)
            file = SuiteRunner(workspace.suites[0], effort, workspace.launch, log, start=workspace.start).run()
    if not file:
        raise _BrokenCommitError(task.head, f"{brief.suite} gives none of these benchmarks at {brief.head[:12]}")
    return file.model_copy(update={"commit": head.commit})


@contextlib.contextmanager
def _side(checkouts: Checkouts, sha: str, as_named: str | None) -> Iterator[Side]:
    with contextlib.ExitStack() as stack:
        try:
            side = stack.enter_context(checkouts.revision(sha))
        except BuildError as error:
            raise _BrokenCommitError(as_named, str(error)) from None
        yield side


def _suite(brief: Brief, head: Side) -> Suite:
    """The commit's own; else the one in the worker's clone, so that a suite can measure what is older than itself."""
    for folder in filter(None, (head.folder, head.origin)):
        with contextlib.suppress(PacelineError):
            return find_suite(brief.suite, within=folder)
    raise _BrokenCommitError(brief.task.head, f"there is no suite {brief.suite} at {brief.head[:12]}")


def _plan(brief: Brief) -> Plan:
    task = brief.task
    return Plan(
        identities=[benchmark.identity for benchmark in task.benchmarks] or None,
        budget=brief.limit_seconds if task.pairs else brief.pairing_seconds,
        policy=brief.policy,
        testbed=brief.method.testbed,
        other_rows=task.other_rows,
        least_pairs=task.pairs or 1,
        most_pairs=task.pairs,
        pin=brief.method.pin,
        instruments=brief.method.instruments,
    )


def _end_with_worker() -> None:
    os.read(0, 1)  # The worker writes nothing, so this returns when it is gone.
    os.kill(os.getpid(), signal.SIGTERM)


def main(folder: Path) -> None:
    interrupt_on_termination()
    confinement.adopt_orphans()
    threading.Thread(target=_end_with_worker, daemon=True).start()
    try:
        outcome = perform(Brief.model_validate_json((folder / BRIEF).read_bytes()), folder)
    except KeyboardInterrupt:
        remove_tree(folder)  # A worker that was killed cannot.
        raise SystemExit(1) from None
    finally:
        confinement.kill_all(confinement.descendants(os.getpid()))
    (folder / OUTCOME).write_text(outcome.model_dump_json(exclude_none=True), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
