"""The tags that uploaders have told of."""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection, select

from paceline.wire import Tag
from paceline_app.store.schema import tags
from paceline_app.store.sql import upsert


def of_project(connection: Connection, project_id: int, names: Collection[str] | None = None) -> list[Tag]:
    """By name: all of them, or those of these names."""
    query = select(tags.c.name, tags.c.lineage).filter_by(project_id=project_id).order_by(tags.c.name)
    rows = connection.execute(query if names is None else query.where(tags.c.name.in_(names)))
    return [Tag.model_construct(name=name, lineage=list(lineage)) for name, lineage in rows]


def find(connection: Connection, project_id: int, name: str) -> Tag | None:
    return next(iter(of_project(connection, project_id, [name])), None)


def unknown(connection: Connection, project_id: int, told: Sequence[Tag]) -> list[Tag]:
    """Those that are new or have moved, or of whose ancestors more is told now."""
    stored = {tag.name: tag.lineage for tag in of_project(connection, project_id, [tag.name for tag in told])}
    return [tag for tag in told if stored.get(tag.name, [])[: len(tag.lineage)] != tag.lineage]


def save(connection: Connection, project_id: int, tag: Tag) -> None:
    statement = upsert(connection, tags).values(project_id=project_id, name=tag.name, lineage=tuple(tag.lineage))
    moved = {"lineage": statement.excluded.lineage}
    connection.execute(statement.on_conflict_do_update(index_elements=tags.primary_key.columns, set_=moved))
