"""Opening a database, and bringing its schema up to date."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from pydantic import ValidationError
from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from paceline.errors import PacelineError
from paceline_app.clock import Clock, system_clock
from paceline_app.store import commit_graph, projects, streams, tasks
from paceline_app.store.database import Database
from paceline_app.store.snapshots import copy_sqlite

_log = logging.getLogger(__name__)


def open_database(url: str, *, may_create: bool = True, is_copy: bool = False, clock: Clock = system_clock) -> Database:
    """A SQLite file is copied before it is migrated, unless it is itself a copy."""
    database = Database(url, clock)
    try:
        with explaining_faults(f"cannot open the database {database}"):
            if not may_create:
                revision_of_existing(database)
            _migrate(database, is_copy)
    except PacelineError:
        database.close()
        raise
    return database


@contextlib.contextmanager
def explaining_faults(what_failed: str) -> Iterator[None]:
    try:
        yield
    except DBAPIError as error:
        raise PacelineError(f"{what_failed}: {str(error.orig).splitlines()[0]}") from error


def migrations() -> Config:
    config = Config()
    config.set_main_option("script_location", "paceline_migrations:.")
    return config


def newest_revision() -> str | None:
    """The schema that this release writes."""
    return ScriptDirectory.from_config(migrations()).get_current_head()


def revision_of(connection: Connection) -> str | None:
    """A database's schema; None for one that Paceline has never opened."""
    return MigrationContext.configure(connection).get_current_revision()


def revision_of_existing(database: Database) -> str:
    if database.is_sqlite and not Path(database.url.database or "").is_file():
        raise PacelineError(f"there is no database {database}")
    with database.read() as connection:
        if revision := revision_of(connection):
            return revision
    raise PacelineError(f"{database} is not a Paceline database")


def _migrate(database: Database, is_copy: bool) -> None:
    config = migrations()
    scripts = ScriptDirectory.from_config(config)
    head = scripts.get_current_head()

    def known_revision(connection: Connection) -> str | None:
        revision = revision_of(connection)
        if revision is not None and revision not in {script.revision for script in scripts.walk_revisions()}:
            raise PacelineError(f"the database {database} was written by a newer Paceline (schema {revision}); upgrade")
        return revision

    with database.read() as connection:
        revision = known_revision(connection)
    database.enable_wal()
    if revision == head:
        return
    with database.alter() as connection:
        if (revision := known_revision(connection)) == head:  # Another replica was first.
            return
        if revision is not None and database.is_sqlite and not is_copy:
            copy = Path(f"{database.url.database}.schema-{revision}")
            copy_sqlite(database, copy)
            _log.warning("The database as it was before this upgrade is kept as %s", copy)
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
        _reorder_commits(connection)
    _log.info("Migrated the database from schema %s to %s", revision or "none", head)


def _reorder_commits(connection: Connection) -> None:
    """Order is derived, so every upgrade derives it by this release's rules."""
    for project_id in projects.ids(connection):
        try:
            project = projects.get(connection, project_id)
        except ValidationError:  # Settings that cannot be read must not keep the other projects shut.
            continue
        reordering = commit_graph.rebuild(connection, project)
        for stream_id in reordering.stream_ids:
            streams.mark_stale(connection, stream_id, reordering.position)
        if reordering.stream_ids:
            tasks.enqueue(connection, project.id, tasks.ANALYSE)
