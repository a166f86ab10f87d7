"""Connections and transactions on either engine, the clock that they carry, and the errors that they raise."""

import contextlib
import sqlite3
import threading
from collections.abc import Iterator
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError, InterfaceError, OperationalError, SQLAlchemyError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from paceline.errors import PacelineError
from paceline.retries import with_retries
from paceline_app.clock import Clock, system_clock
from paceline_app.store import versions
from paceline_app.store.sql import now

# Code outside the store only passes a connection on, and catches the database's errors.
__all__ = ["MAX_ID", "OUTAGES", "Connection", "Database", "DatabaseError", "cause_of", "is_outage", "now"]

MAX_ID = 2**31 - 1
DatabaseError = SQLAlchemyError
OUTAGES = (OperationalError, InterfaceError, PoolTimeoutError)
_PASSING_STATES = ("XX000", "25006")  # Postgres reports a crash, and having become a standby, as the statement's fault.
_WAIT_SECONDS = 60
_WAL_BYTES_KEPT = 64 * 2**20  # Otherwise the log stays as large as the largest transaction made it.
_SCHEMA_LOCK = 0  # No project has this id, so replicas that start together queue on it.
_LOCK_SPACE = 0x70616365  # Keeps our advisory locks apart from those of anything else in the database.
_LOCK = text("SELECT pg_advisory_xact_lock(CAST(:space AS integer), CAST(:subject AS integer))")


class Database:
    def __init__(self, url: str, clock: Clock = system_clock) -> None:
        self.clock = clock
        self.url = _parse(url)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.engine = _sqlite_engine(self.url) if self.is_sqlite else _postgres_engine(self.url)
        self.engine.update_execution_options(clock=clock)
        # SQLite has one writer. Threads queue here in turn, rather than polling for its lock.
        self._writer = threading.Lock()

    def __str__(self) -> str:
        return self.url.set(query={}).render_as_string(hide_password=True)

    @contextlib.contextmanager
    def read(self) -> Iterator[Connection]:
        """A transaction that sees one moment throughout."""
        with self.engine.connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextlib.contextmanager
    def write(self, project_id: int | None = None) -> Iterator[Connection]:
        """A transaction that is durable once it ends. Those that name the same project run one at a time.

        If it writes evidence, the comparisons of that project become stale, or of every project if it names none.
        """
        with self._locked(project_id) as connection, versions.watching(connection, project_id):
            yield connection

    @contextlib.contextmanager
    def _locked(self, project_id: int | None) -> Iterator[Connection]:
        with self._turn_to_write(), self.engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            elif project_id is not None:
                connection.execute(_LOCK, {"space": _LOCK_SPACE, "subject": project_id})
            yield connection

    @contextlib.contextmanager
    def alter(self) -> Iterator[Connection]:
        """A transaction that may change the schema. One runs at a time, in whichever process."""
        if not self.is_sqlite:
            with self._locked(_SCHEMA_LOCK) as connection:
                yield connection
            return
        with self._turn_to_write(), self.engine.begin() as connection:
            connection.detach()  # It is not fit for the pool after this.
            # SQLite alters a table by dropping it for a copy, which would delete every row that refers to it.
            connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            if orphan := connection.exec_driver_sql("PRAGMA foreign_key_check").first():
                raise PacelineError(f"the migration was undone: it left {orphan[0]} without their {orphan[2]}")

    def enable_wal(self) -> None:
        """Let SQLite's readers run beside its writer. This changes the file for good, so it must be known to be
        ours.
        """
        if self.is_sqlite:
            # SQLite does not wait here for another process that is doing the same.
            with_retries(self._set_journal_mode, on=OperationalError, patience=45, attempts=5)

    def _set_journal_mode(self) -> None:
        with self.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")

    @contextlib.contextmanager
    def _turn_to_write(self) -> Iterator[None]:
        if not self.is_sqlite:
            yield
            return
        if not self._writer.acquire(timeout=_WAIT_SECONDS):
            raise PoolTimeoutError(f"another write has taken more than {_WAIT_SECONDS} seconds")
        try:
            yield
        finally:
            self._writer.release()

    def close(self) -> None:
        self.engine.dispose()


def is_outage(error: Exception) -> bool:
    """Whether the database was away, busy or full, so that the same request may succeed later."""
    if isinstance(error, OUTAGES):
        return True
    if isinstance(error, DBAPIError):
        return error.connection_invalidated or getattr(error.orig, "sqlstate", None) in _PASSING_STATES
    return False


def cause_of(error: Exception) -> str:
    """The driver's own message, without the statement."""
    return str(getattr(error, "orig", error))


def _parse(text: str) -> URL:
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise PacelineError(
            "--db or PACELINE_DB is not a database URL, such as sqlite:///paceline.db or postgresql://user@host/paceline"
        ) from None
    if url.drivername in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() not in ("sqlite", "postgresql"):
        raise PacelineError(f"PACELINE_DB: {url.get_backend_name()} is not supported; use SQLite or Postgres")
    if url.get_backend_name() == "sqlite" and url.database in (None, "", ":memory:"):
        raise PacelineError(
            "PACELINE_DB: name a file, as in sqlite:///paceline.db; a database in memory loses its runs"
        )
    return url


def _sqlite_engine(url: URL) -> Engine:
    engine = create_engine(
        url, pool_size=8, max_overflow=-1, hide_parameters=True, connect_args={"timeout": _WAIT_SECONDS}
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: Any) -> None:
        connection.isolation_level = None  # `read` and `write` say BEGIN themselves.
        for pragma in ("synchronous = FULL", "foreign_keys = ON", f"journal_size_limit = {_WAL_BYTES_KEPT}"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgres_engine(url: URL) -> Engine:
    try:
        return create_engine(
            url,
            pool_size=10,
            max_overflow=10,
            pool_timeout=_WAIT_SECONDS,
            pool_pre_ping=True,
            hide_parameters=True,
            # A server that vanishes without closing its connections is given up on within a minute, not two hours.
            connect_args={
                "connect_timeout": 10,
                "keepalives_idle": 30,
                "keepalives_interval": 10,
                "keepalives_count": 3,
                "prepare_threshold": None,  # Behind a pooler, the next transaction has another session.
            },
        )
    except ModuleNotFoundError as error:
        raise PacelineError(f"Postgres needs {error.name}: install Paceline with its `postgres` extra") from error
