"""Backups of the whole service. From either engine, a backup is a SQLite database that `paceline serve` can open."""

import contextlib
import tempfile
from pathlib import Path

from paceline.errors import PacelineError
from paceline_app.store import projects
from paceline_app.store.database import Database
from paceline_app.store.migrate import (
    explaining_faults,
    newest_revision,
    open_database,
    revision_of_existing,
)
from paceline_app.store.snapshots import copy_sqlite, copy_tables, drafting, leave_one_file, sqlite_url


def back_up(url: str, target: Path) -> None:
    """Copy the database as of one moment. This never migrates it, since an older release may be serving it."""
    if target.exists():
        raise PacelineError(f"{target} exists already; name a new file")
    with contextlib.closing(Database(url)) as source, explaining_faults(f"cannot back up {source} to {target}"):
        revision = revision_of_existing(source)
        if source.is_sqlite:
            copy_sqlite(source, target)
            return
        if revision != newest_revision():
            raise PacelineError(f"{source} has schema {revision}; back it up with the release that serves it")
        with drafting(target) as draft, contextlib.closing(open_database(sqlite_url(draft))) as copy:
            with source.read() as reading, copy.write() as writing:
                copy_tables(reading, writing)
            leave_one_file(copy)


def restore(backup: Path, url: str) -> None:
    """Fill a database that has no projects, on either engine, in one transaction. The backup is only read."""
    with tempfile.TemporaryDirectory() as folder, explaining_faults(f"cannot restore {backup}"):
        scratch = Path(folder, backup.name)
        with contextlib.closing(Database(sqlite_url(backup))) as original:
            revision_of_existing(original)
            copy_sqlite(original, scratch)
        with (
            contextlib.closing(open_database(sqlite_url(scratch), is_copy=True)) as source,
            contextlib.closing(open_database(url)) as target,
            source.read() as reading,
            target.write() as writing,
        ):
            if projects.any_exist(writing):
                raise PacelineError(f"{target} has projects already; restore into a new database")
            copy_tables(reading, writing)
