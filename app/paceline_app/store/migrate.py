"""Opening a database, and bringing its schema up to date."""

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from paceline.errors import PacelineError
from paceline_app.store.database import Database

_SCHEMA_LOCK = 0  # No project has this id, so replicas that start together queue on it.


def open_database(url: str) -> Database:
    database = Database(url)
    try:
        _migrate(database)
    except DBAPIError as error:
        database.close()
        raise PacelineError(f"cannot open the database {database}: {str(error.orig).splitlines()[0]}") from error
    return database


def _migrate(database: Database) -> None:
    config = Config()
    config.set_main_option("script_location", "paceline_migrations:.")
    scripts = ScriptDirectory.from_config(config)
    with database.read() as connection:
        revision = _revision(connection)
    if revision == scripts.get_current_head():
        return
    if revision is not None and revision not in {script.revision for script in scripts.walk_revisions()}:
        raise PacelineError(f"the database {database} was written by a newer Paceline (schema {revision}); upgrade")
    with database.write(_SCHEMA_LOCK) as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "head")


def _revision(connection: Connection) -> str | None:
    return MigrationContext.configure(connection).get_current_revision()
