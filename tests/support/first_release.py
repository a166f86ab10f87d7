"""The database that release 0.1.0 recorded, on either engine."""

import gzip
from pathlib import Path

from alembic import command
from sqlalchemy import MetaData, func, insert, select

from paceline_app.store.database import Database
from paceline_app.store.migrate import migrations
from tests.promises.release import RELEASES


def as_first_release_left_it(url: str, scratch: Path) -> str:
    """Fill the empty database at `url`, under schema 0006, and return `url`."""
    (scratch / "first.db").write_bytes(gzip.decompress((RELEASES / "0.1.0" / "database.sqlite.gz").read_bytes()))
    source, target = Database(f"sqlite:///{scratch}/first.db"), Database(url)
    with source.read() as reading, target.alter() as writing:
        config, recorded, made = migrations(), MetaData(), MetaData()
        config.attributes["connection"] = writing
        command.upgrade(config, "0006")
        recorded.reflect(reading)
        made.reflect(writing, only=lambda name, _: name != "alembic_version")
        for table in made.sorted_tables:
            if rows := reading.execute(select(recorded.tables[table.name])).mappings().all():
                writing.execute(insert(table), rows)
            if table.autoincrement_column is not None and not target.is_sqlite:
                writing.execute(
                    select(func.setval(func.pg_get_serial_sequence(table.name, "id"), func.max(table.c.id)))
                )
    source.close()
    target.close()
    return url
