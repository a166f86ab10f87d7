"""The one policy for trying again: exponential back-off with jitter, or the pause that the other end asks for."""

import random
from collections.abc import Callable
from typing import TypeVar

import tenacity

from paceline.errors import PacelineError

T = TypeVar("T")

_FIRST_PAUSE = 0.125
_LONGEST_PAUSE = 5.0
_JITTER = 0.25


class TransientError(PacelineError):
    """A fault that may pass. `retry_after` is the seconds that the other end asked us to wait, if it did."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


def with_retries(
    attempt: Callable[[], T], *, patience: float, attempts: int | None = None, on: type[Exception] = TransientError
) -> T:
    """What `attempt` returns, which must be safe to repeat. It is called again whenever it raises `on`.

    The last error is raised after `attempts` calls or `patience` seconds, and at once if it asks for a pause that
    would end later than that.
    """

    def time_left(state: tenacity.RetryCallState) -> float:
        return patience - (state.seconds_since_start or 0)

    def gives_up(state: tenacity.RetryCallState) -> bool:
        return state.attempt_number == attempts or _asked_pause(state) >= time_left(state)

    def pause(state: tenacity.RetryCallState) -> float:
        doubled = _FIRST_PAUSE * 2.0 ** min(state.attempt_number - 1, 10) + random.uniform(0, _JITTER)
        return _asked_pause(state) or min(doubled, _LONGEST_PAUSE, time_left(state))

    return tenacity.Retrying(retry=tenacity.retry_if_exception_type(on), stop=gives_up, wait=pause, reraise=True)(
        attempt
    )


def _asked_pause(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    return error.retry_after or 0 if isinstance(error, TransientError) else 0
