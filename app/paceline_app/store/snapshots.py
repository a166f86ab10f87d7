"""Copies of a database that appear whole or not at all."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from paceline.errors import PacelineError
from paceline_app.store.database import Database


@contextlib.contextmanager
def drafting(target: Path) -> Iterator[Path]:
    """An empty file that only its owner can read. It becomes `target` once it is complete and on disk."""
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=f".{target.name}-") as folder:
            draft = Path(folder, "draft").absolute()
            draft.touch(0o600)
            yield draft
            _flush(draft)
            draft.replace(target)
        if os.name == "posix":
            _flush(target.parent, os.O_RDONLY)
    except OSError as error:
        raise PacelineError(f"cannot write {target}: {error.strerror}") from error


def copy_sqlite(database: Database, target: Path) -> None:
    """The database as of one moment. Writers go on meanwhile."""
    with drafting(target) as draft, database.engine.connect() as connection:
        connection.exec_driver_sql("VACUUM INTO ?", (str(draft),))


def _flush(path: Path, mode: int = os.O_RDWR) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
