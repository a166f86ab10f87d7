"""Copying a whole database, to a file that appears whole or not at all, or from one engine to the other."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sqlalchemy import JSON, URL, Column, Connection, Table, Text, cast, column, func, insert, select, table

from paceline import files
from paceline.errors import PacelineError
from paceline_app.store.database import Database
from paceline_app.store.schema import metadata

_ROWS_AT_ONCE = 500


@contextlib.contextmanager
def drafting(target: Path) -> Iterator[Path]:
    """An empty file that only its owner can read. It becomes `target` once it is complete and on disk."""
    try:
        with files.drafting(target, private=True) as draft:
            yield draft
    except OSError as error:
        raise PacelineError(f"cannot write {target}: {error.strerror}") from error


def copy_sqlite(database: Database, target: Path) -> None:
    """Copy a SQLite database as of one moment. Writers go on meanwhile."""
    with drafting(target) as draft, database.engine.connect() as connection:
        connection.exec_driver_sql("VACUUM INTO ?", (str(draft),))


def leave_one_file(database: Database) -> None:
    """Fold a SQLite database's write-ahead log into it, so that read-only media can hold it."""
    with database.engine.connect() as connection:
        connection.exec_driver_sql("PRAGMA journal_mode = DELETE")


def sqlite_url(file: Path) -> str:
    return URL.create("sqlite", database=str(file)).render_as_string()


def copy_tables(reading: Connection, writing: Connection) -> None:
    """Copy every row into an empty database of the same schema, on either engine."""
    for source in metadata.sorted_tables:
        # JSON travels as text: decoded, a column's NULL could not be told from a document that is null.
        query = select(*(cast(each, Text).label(each.name) if _is_json(each) else each for each in source.c))
        target = table(source.name, *(column(each.name, None if _is_json(each) else each.type) for each in source.c))
        for rows in reading.execute(query.execution_options(yield_per=_ROWS_AT_ONCE)).mappings().partitions():
            writing.execute(insert(target), [dict(row) for row in rows])
        if writing.dialect.name == "postgresql":
            _continue_numbering(writing, source)


def _is_json(of: Column[Any]) -> bool:
    return isinstance(of.type, JSON)


def _continue_numbering(connection: Connection, of: Table) -> None:
    if (key := of.autoincrement_column) is not None:
        connection.execute(select(func.setval(func.pg_get_serial_sequence(of.name, key.name), func.max(key))))
