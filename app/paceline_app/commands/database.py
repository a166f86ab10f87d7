"""What every command on the database shares."""

import functools
from collections.abc import Callable
from typing import Any

import click

from paceline_app.settings import load_settings
from paceline_app.store import projects
from paceline_app.store.database import Database
from paceline_app.store.migrate import open_database
from paceline_app.store.projects import Project

db_option = click.option("--db", metavar="URL", help="The database. Default: PACELINE_DB, else sqlite:///paceline.db.")


def with_database(function: Callable[..., None], *, may_create: bool = False) -> Callable[..., None]:
    """Adds `--db`, and passes the opened database as the first argument."""

    @db_option
    @functools.wraps(function)
    def opened(db: str | None, **arguments: Any) -> None:
        database = open_database(load_settings(db=db).db, may_create=may_create)
        try:
            function(database, **arguments)
        finally:
            database.close()

    return opened


with_any_database = functools.partial(with_database, may_create=True)


def project_named(database: Database, name: str) -> Project:
    with database.read() as connection:
        return projects.named(connection, name)
