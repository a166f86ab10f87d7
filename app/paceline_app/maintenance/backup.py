"""Backups of the whole service. From either engine, a backup is a SQLite database that `paceline serve` can open."""

import contextlib
import tempfile
from pathlib import Path
from typing import Any

from alembic.script import ScriptDirectory
from sqlalchemy import JSON, URL, Column, Connection, Table, Text, cast, column, func, insert, select, table

from paceline.errors import PacelineError
from paceline_app.store.database import Database
from paceline_app.store.migrate import explaining_faults, migrations, open_database, revision_of_existing
from paceline_app.store.schema import metadata, projects
from paceline_app.store.snapshots import copy_sqlite, drafting

_ROWS_AT_ONCE = 500


def back_up(url: str, target: Path) -> None:
    """Copy the database as of one moment. This never migrates it, since an older release may be serving it."""
    if target.exists():
        raise PacelineError(f"{target} exists already; name a new file")
    with contextlib.closing(Database(url)) as source, explaining_faults(f"cannot back up {source} to {target}"):
        revision = revision_of_existing(source)
        if source.is_sqlite:
            copy_sqlite(source, target)
            return
        if revision != ScriptDirectory.from_config(migrations()).get_current_head():
            raise PacelineError(f"{source} has schema {revision}; back it up with the release that serves it")
        with drafting(target) as draft, contextlib.closing(open_database(_url_of(draft))) as copy:
            with source.read() as reading, copy.write() as writing:
                _copy_tables(reading, writing)
            with copy.engine.connect() as connection:  # Leaves it one file, which read-only media can hold.
                connection.exec_driver_sql("PRAGMA journal_mode = DELETE")


def restore(backup: Path, url: str) -> None:
    """Fill a database that has no projects, on either engine, in one transaction. The backup is only read."""
    with tempfile.TemporaryDirectory() as folder, explaining_faults(f"cannot restore {backup}"):
        scratch = Path(folder, backup.name)
        with contextlib.closing(Database(_url_of(backup))) as original:
            revision_of_existing(original)
            copy_sqlite(original, scratch)
        with (
            contextlib.closing(open_database(_url_of(scratch))) as source,
            contextlib.closing(open_database(url)) as target,
            source.read() as reading,
            target.write() as writing,
        ):
            if writing.scalar(select(projects.c.id).limit(1)) is not None:
                raise PacelineError(f"{target} has projects already; restore into a new database")
            _copy_tables(reading, writing)


def _url_of(file: Path) -> str:
    return URL.create("sqlite", database=str(file)).render_as_string()


def _copy_tables(reading: Connection, writing: Connection) -> None:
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
