"""Saving trips between the event loop and its threads. Each takes about a twentieth of a small request's time."""

import functools
from collections.abc import Awaitable, Callable
from typing import ParamSpec, TypeVar

from fastapi.concurrency import run_in_threadpool

from paceline_app.store.database import Connection, Database

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")


def in_one_trip(handler: Callable[Arguments, Answer]) -> Callable[Arguments, Awaitable[Answer]]:
    """Run a route in a thread. Left to itself, FastAPI would use a second one only to check the answer's type."""

    @functools.wraps(handler)
    async def in_thread(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Answer:
        return await run_in_threadpool(handler, *args, **kwargs)

    return in_thread


async def look_up(database: Database, find: Callable[[Connection], Answer]) -> Answer:
    """Read a row or two by key. SQLite's readers wait for nobody, so there it needs no thread."""

    def read() -> Answer:
        with database.read() as connection:
            return find(connection)

    return read() if database.is_sqlite else await run_in_threadpool(read)
