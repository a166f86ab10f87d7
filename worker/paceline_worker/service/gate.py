"""Waits for a pull request's verdict."""

import functools

from paceline.comparison import Comparison
from paceline.errors import PacelineError
from paceline.retries import TransientError, with_retries
from paceline.text import short_sha
from paceline_worker.display.terminal import note
from paceline_worker.service.client import Client, RefusedError, UnavailableError
from paceline_worker.settings import Endpoint


class _NoVerdictYetError(TransientError):
    """Its message is what the gate is waiting for."""

    def __init__(self, awaited: str, retry_after: float | None = None, pending: Comparison | None = None) -> None:
        super().__init__(awaited, retry_after)
        self.pending = pending


def await_verdict(service: Endpoint, number: int, head: str | None, timeout: float) -> Comparison:
    """The first comparison that is not pending, or what is known at the deadline. Outlasts a service's restart."""
    announce = functools.lru_cache(maxsize=1)(note)  # Says nothing that it has just said.

    def ask() -> Comparison:
        try:
            return _verdict(client, number, head)
        except _NoVerdictYetError as awaited:
            if timeout:
                announce(f"Waiting for {awaited}")
            raise

    with Client(service, attempts=1, timeout=min(max(timeout, 30), 120)) as client:
        try:
            return with_retries(ask, patience=timeout)
        except _NoVerdictYetError as awaited:
            message = f"no verdict within {timeout:g} s: still waiting for {awaited}"
            if awaited.pending is None:
                raise PacelineError(message) from None
            if (last := awaited.pending.after_waiting()).status == "pending":
                note(f"paceline: {message}")
            return last


def _verdict(client: Client, number: int, head: str | None) -> Comparison:
    try:
        comparison = client.pull(number, head)
    except UnavailableError as error:
        raise _NoVerdictYetError(f"the service ({error})", error.retry_after) from None
    except RefusedError as error:
        if not error.kind.endswith("no-runs"):
            raise
        at_head = f" at {short_sha(head)}" if head else ""
        raise _NoVerdictYetError(f"the first run of pull request {number}{at_head}") from None
    if comparison.status == "pending":
        raise _NoVerdictYetError(", ".join(comparison.awaiting) or "the verdict", pending=comparison)
    return comparison
