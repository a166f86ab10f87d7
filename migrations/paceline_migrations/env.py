"""Runs migrations on the connection that the service passes in or, under the `alembic` command, on PACELINE_DB."""

from typing import Literal

from alembic import context
from sqlalchemy import Connection

from paceline_app.settings import load_settings
from paceline_app.store.database import Database
from paceline_app.store.schema import UtcTime, metadata


def _render_item(kind: str, item: object, _context: object) -> str | Literal[False]:
    # A migration must keep working after the application's own types change.
    return "sa.DateTime(timezone=True)" if kind == "type" and isinstance(item, UtcTime) else False


def _run(connection: Connection) -> None:
    context.configure(connection=connection, target_metadata=metadata, render_as_batch=True, render_item=_render_item)
    context.run_migrations()


if given := context.config.attributes.get("connection"):
    _run(given)
else:
    with Database(load_settings().db).alter() as opened:
        _run(opened)
