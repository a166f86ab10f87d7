"""The worker's loop: take the host, ask for a job, run it, answer."""

import contextlib
import functools
import os
import secrets
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

from pydantic import ValidationError

from paceline.errors import PacelineError, first_problem
from paceline.jobs import PURPOSES, Assignment, Failure, JobKind, Offer, Reply, Task
from paceline.text import plural, printable, short_sha
from paceline.wire import Run
from paceline_worker.checkouts.cache import remove_tree
from paceline_worker.checkouts.workspace import Setup
from paceline_worker.display.terminal import note
from paceline_worker.harnesses.suites import SuiteFinder
from paceline_worker.host.locks import host_lock, visible_gpus
from paceline_worker.host.secrets import job_environment, without_known
from paceline_worker.jobs import limits, process
from paceline_worker.jobs.lease import Lease, LeaseLostError
from paceline_worker.jobs.process import JobInput, JobOutput
from paceline_worker.jobs.repository import ForbiddenCommitError, WorkerRepository
from paceline_worker.measuring.plan import Plan
from paceline_worker.service.client import Client, UnavailableError

_POLL_SECONDS = 3.0
_EAGER_POLL_SECONDS = 1.0


@dataclass(frozen=True)
class WorkerConfig:
    name: str
    suites: Mapping[str, str]  # What `finder` finds each by, under the name that it is uploaded with.
    finder: SuiteFinder
    repository: WorkerRepository
    plan: Plan  # What a job does not say of it.
    setup: Setup
    memory_bytes: float
    passed_variables: Sequence[str]
    lock_folder: Path
    facts: Mapping[str, str] = field(default_factory=dict)  # Those that the operator gives.


class Worker:
    def __init__(self, client: Client, config: WorkerConfig) -> None:
        self._client, self._config = client, config
        self._id = secrets.token_hex(16)
        self._token = [client.service.token] if client.service.token else []
        self._secrets = [*self._token, *filter(None, config.repository.secrets)]
        self._idle_since = time.monotonic()
        self._last_note: str | None = None
        self._is_known = False

    def work(self, until_idle: bool) -> None:
        try:
            while True:
                reply = self._poll(until_idle)
                if not reply.assignment:
                    if until_idle and not reply.ask_again:
                        return
                    time.sleep(_EAGER_POLL_SECONDS if reply.ask_again else _POLL_SECONDS)
        finally:
            if self._is_known:
                with contextlib.suppress(PacelineError), Client(self._client.service, attempts=2, timeout=10) as client:
                    client.delete(f"/workers/{self._id}")

    def _poll(self, until_idle: bool) -> Reply:
        # The host comes first, so that a job never waits here while another host stands idle.
        with host_lock(self._config.lock_folder, visible_gpus()) as locks:
            try:
                reply = self._ask(ready=locks is not None)
            except UnavailableError as error:
                if until_idle:
                    raise
                reply = Reply(note=f"{error}; trying on")
            if reply.assignment:
                self._take(reply.assignment, locks or ())
                self._idle_since = time.monotonic()
        is_blocked = locks is None and reply.ask_again
        text = reply.note or ("Waiting for another measurement on this host to end." if is_blocked else None)
        if text and text != self._last_note:
            note(printable(text))
        self._last_note = text
        return reply

    def _ask(self, ready: bool) -> Reply:
        config, idle = self._config, time.monotonic() - self._idle_since
        offer = Offer(
            id=self._id,
            name=config.name,
            testbed=config.plan.testbed,
            suites=list(config.suites),
            kinds=list(get_args(JobKind)),
            ready=ready,
            idle_seconds=idle,
        )
        try:
            reply = Reply.model_validate(self._client.post("/leases", offer.model_dump()))
        except ValidationError as error:
            raise PacelineError(
                f"the service's job is not one that this worker knows: {first_problem(error)}"
            ) from None
        self._is_known = True
        return reply

    def _take(self, assignment: Assignment, locks: Sequence[int]) -> None:
        title = f"Job {assignment.id}"
        note(f"{title}: {printable(_describe(assignment.task))}")
        passed = [os.environ.get(name, "") for name in self._config.passed_variables]
        with Lease(self._client, assignment, [*self._secrets, *passed]) as lease:
            try:
                if failure := self._attempt(assignment, lease, locks):
                    lease.deliver(failure)
                    note(f"{title} failed: {printable(lease.hidden(failure.problem).partition(chr(10))[0])}")
                else:
                    note(f"{title} is done")
            except PacelineError as error:
                note(f"{title} was given up: {error}")

    def _attempt(self, assignment: Assignment, lease: Lease, locks: Sequence[int]) -> Failure | None:
        try:
            output = self._measure(assignment, lease, locks)
            if output.failure:
                return output.failure
            lease.deliver(self._as_run(assignment.task, output))
        except (LeaseLostError, UnavailableError):
            raise
        except (PacelineError, OSError, ValidationError) as error:
            return process.failure_of(error, final=isinstance(error, ForbiddenCommitError))
        return None

    def _measure(self, assignment: Assignment, lease: Lease, locks: Sequence[int]) -> JobOutput:
        config, task = self._config, assignment.task
        if task.suite not in config.suites:
            raise PacelineError(f"this worker has no suite {task.suite}")
        run = functools.partial(
            limits.run_limited, on_output=lease.log, check=lease.check, memory_bytes=config.memory_bytes
        )
        base, head = config.repository.commits_of(
            task, functools.partial(run, environment=git_environment(self._token))
        )
        job = JobInput(
            assignment=assignment.model_copy(update={"lease": ""}),  # Whoever holds the lease can answer for the job.
            base=base,
            head=head,
            repository=config.repository.folder,
            suite=config.suites[task.suite],
            finder=config.finder,
            plan=config.plan,
            setup=config.setup,
        )
        folder = Path(tempfile.mkdtemp(prefix="paceline-job-"))
        try:
            (folder / process.INPUT).write_text(job.model_dump_json(), encoding="utf-8")
            environment = job_environment(self._secrets, config.passed_variables)
            environment |= {"TMPDIR": str(folder), "PYTHONIOENCODING": "utf-8:backslashreplace"}
            environment["PACELINE_LOCKS"] = str(config.lock_folder)  # For the GPU's own lock.
            status = run([sys.executable, "-P", "-m", process.__name__, str(folder)], environment, inherited=locks)
            if status:
                raise PacelineError(f"the job's process ended with status {status}")
            return JobOutput.model_validate_json((folder / process.OUTPUT).read_bytes())
        finally:
            remove_tree(folder)

    def _as_run(self, task: Task, output: JobOutput) -> Run:
        if not output.file:
            raise PacelineError("the job's process left no results")
        place = {"branch": task.branch, "purpose": PURPOSES[task.kind]}
        run = Run(**dict(output.file) | place)
        return run.model_copy(update={"testbed": run.testbed.with_facts(self._config.facts)})


def git_environment(token: Sequence[str]) -> dict[str, str]:
    """Fetching needs the user's git credentials, and has nobody to ask for more."""
    return without_known(os.environ, token) | {"GIT_TERMINAL_PROMPT": "0"}


def _describe(task: Task) -> str:
    against = f" against {short_sha(task.base)}" if task.base else ""
    purpose = "trunk" if task.pull_number is None else f"pull request {task.pull_number}"
    count = len(task.benchmarks)
    what = f"{plural(count, 'benchmark')} of {task.suite}" if count else task.suite
    return f"{task.kind} for {purpose}: {what} at {short_sha(task.head)}{against}"
