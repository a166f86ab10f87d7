"""Waits for a pull request's verdict."""

import time

from paceline.comparison import Comparison
from paceline.errors import PacelineError
from paceline.text import short_sha
from paceline_worker.display.terminal import note
from paceline_worker.service.client import Client, RefusedError, UnavailableError
from paceline_worker.settings import Service

_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 5.0


def await_verdict(service: Service, number: int, head: str | None, timeout: float) -> Comparison:
    """The first comparison that is not pending, or the pending one at the deadline. Outlasts a service's restart."""
    deadline = time.monotonic() + timeout
    pause, announced = _FIRST_PAUSE, None
    with Client(service, attempts=1, timeout=min(max(timeout, 30), 120)) as client:
        while True:
            comparison, asked_pause = None, 0.0
            try:
                comparison = client.pull(number, head)
                if comparison.status != "pending":
                    return comparison
                awaited = ", ".join(comparison.awaiting) or "the verdict"
            except UnavailableError as error:
                awaited, asked_pause = f"the service ({error})", error.retry_after or 0
            except RefusedError as error:
                if not error.kind.endswith("no-runs"):
                    raise
                awaited = f"the first run of pull request {number}" + (f" at {short_sha(head)}" if head else "")

            if not (left := deadline - time.monotonic()) > 0:
                message = f"no verdict after {timeout:g} s: still waiting for {awaited}"
                if comparison is None:
                    raise PacelineError(message)
                note(f"paceline: {message}")
                return comparison
            if awaited != announced:
                note(f"Waiting for {awaited}")
                announced = awaited
            time.sleep(min(max(pause, asked_pause), left))
            pause = min(pause * 1.5, _LONGEST_PAUSE)
