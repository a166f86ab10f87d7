"""Waiting for what another thread or process does. For the service's own timers, wind its clock instead."""

import time
from collections.abc import Callable


def eventually(condition: Callable[[], object], seconds: float = 60):
    """Poll `condition` until it gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} seconds"
        time.sleep(0.05)
    return outcome
