"""A job while this worker holds it: its heartbeats, its log, and its answer."""

import contextlib
import threading
import time
from collections.abc import Collection
from typing import Self

from paceline.errors import PacelineError
from paceline.jobs import LEASE_HEADER, MAX_LOG, MAX_PROBLEM, Assignment, Failure
from paceline.retries import with_retries
from paceline.secrets import redact
from paceline.wire import Run
from paceline_worker.host.secrets import publishable
from paceline_worker.service.client import Client, RefusedError, UnavailableError

_LOST = (401, 403, 404, 409)
_PATIENCE = 300  # Seconds for which a finished measurement is kept through an outage.


class LeaseLostError(PacelineError):
    """The job was cancelled, or has gone to another worker."""


class Lease:
    """Beats from entering to leaving."""

    def __init__(self, client: Client, assignment: Assignment, secrets: Collection[str]) -> None:
        self._client, self._assignment, self._secrets = client, assignment, secrets
        self._route, self._headers = f"/jobs/{assignment.id}", {LEASE_HEADER: assignment.lease}
        self._deadline = time.monotonic() + assignment.limit_seconds
        self._log = self._sent = ""
        self._lost: str | None = None
        self._ended = threading.Event()
        self._beating = threading.Thread(target=self._keep_beating, daemon=True)

    def __enter__(self) -> Self:
        self._beating.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()

    def log(self, text: str) -> None:
        self._log = (self._log + publishable(self.hidden(text)))[-MAX_LOG:]

    def hidden(self, text: str) -> str:
        return redact(text, self._secrets)

    def check(self) -> None:
        """Raises when the work should end."""
        if self._lost:
            raise LeaseLostError(self._lost)
        if time.monotonic() > self._deadline:
            raise PacelineError(f"the job took longer than the project's limit of {self._assignment.limit_seconds:g} s")

    def deliver(self, answer: Run | Failure) -> None:
        """A run that the service refuses raises `RefusedError`, and the job is then still held."""
        if isinstance(answer, Run):
            self._hide_in_errors(answer)
        try:
            with_retries(lambda: self._deliver(answer), patience=_PATIENCE)
        except RefusedError as error:
            if error.status in _LOST:
                raise LeaseLostError(str(error)) from None
            raise

    def _hide_in_errors(self, run: Run) -> None:
        for side in (side for result in run.results for side in (result, result.baseline)):
            if side and side.error:
                side.error = publishable(self.hidden(side.error))

    def _deliver(self, answer: Run | Failure) -> None:
        if self._log != self._sent:
            self._beat(self._client)
        if isinstance(answer, Run):
            self._client.post_run(answer, f"{self._route}/run", self._headers)
        else:
            failure = answer.model_dump() | {"problem": publishable(self.hidden(answer.problem))[:MAX_PROBLEM]}
            self._client.post(f"{self._route}/failure", failure, self._headers)

    def _beat(self, client: Client) -> None:
        log = self._log
        client.post(f"{self._route}/heartbeat", {"log": None if log == self._sent else log}, self._headers)
        self._sent = log

    def _keep_beating(self) -> None:
        interval = self._assignment.heartbeat_seconds
        with Client(self._client.service, attempts=1, timeout=max(5, 2 * interval)) as client:
            while not self._ended.wait(interval):
                # Through an outage the work goes on: the job may still be ours afterwards.
                with contextlib.suppress(UnavailableError):
                    try:
                        self._beat(client)
                    except RefusedError as error:
                        self._lost = str(error)
                        return
