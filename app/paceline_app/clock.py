"""The service's source of the time. It is given to the `Database`, so that tests can wind it and never wait.

Durations within a process use `time.monotonic`. What another machine checks or signs, such as a JWT, uses its
library's own wall clock.
"""

from collections.abc import Callable
from datetime import UTC, datetime

Clock = Callable[[], datetime]  # Gives the present time, in UTC.


def system_clock() -> datetime:
    return datetime.now(UTC)  # noqa: TID251
