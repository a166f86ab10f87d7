"""The commands that people write in a pull request's comments."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, select, update

from paceline_app.store.schema import comment_commands as table
from paceline_app.store.sql import upsert


class CommentCommand(NamedTuple):
    pull_number: int
    comment_id: int
    author: str
    author_id: int
    name: str
    argument: str
    received: datetime
    outcome: str | None = None


def add(connection: Connection, project_id: int, command: CommentCommand) -> None:
    statement = upsert(connection, table).values(project_id=project_id, **command._asdict())
    connection.execute(statement.on_conflict_do_nothing())


def of_pull(connection: Connection, project_id: int, number: int) -> list[CommentCommand]:
    """A pull request's commands, in the order in which they were written."""
    query = select(*(table.c[name] for name in CommentCommand._fields)).order_by(table.c.comment_id)
    rows = connection.execute(query.where(table.c.project_id == project_id, table.c.pull_number == number))
    return [CommentCommand(*row) for row in rows]


def finish(connection: Connection, project_id: int, command: CommentCommand, outcome: str) -> None:
    own = (table.c.pull_number == command.pull_number) & (table.c.comment_id == command.comment_id)
    connection.execute(update(table).where(table.c.project_id == project_id, own).values(outcome=outcome))
