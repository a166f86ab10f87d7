"""What SQLite and Postgres would each do their own way: the time, upserts, and `IN` with a list as one parameter."""

import json
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from sqlalchemy import ARRAY, ColumnElement, Connection, Dialect, Table, Text, TypeDecorator, bindparam
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import TypeEngine

from paceline_app.clock import Clock


def now(connection: Connection) -> datetime:
    """The present time, by the clock of the `Database` that gave this connection."""
    clock: Clock = connection.get_execution_options()["clock"]
    return clock()


class _List(TypeDecorator[Iterable[Any]]):
    impl = ARRAY
    cache_ok = True

    def __init__(self, item_type: TypeEngine[Any]) -> None:
        super().__init__(item_type, dimensions=1)
        self.item_type = item_type

    def load_dialect_impl(self, dialect: Dialect) -> TypeEngine[Any]:
        return Text() if dialect.name == "sqlite" else self.impl_instance

    def process_bind_param(self, value: Iterable[Any] | None, dialect: Dialect) -> str | list[Any]:
        items = list(value or ())
        return json.dumps(items) if dialect.name == "sqlite" else items


class IsAmong(FunctionElement[bool]):
    """Whether the column's value is in the list that is passed, on execution, as the named parameter.

    The statement's text is the same for any list, so it is prepared once, and no limit on parameters applies.
    """

    inherit_cache = True

    def __init__(self, column: ColumnElement[Any], parameter: str) -> None:
        super().__init__(column, bindparam(parameter, type_=_List(column.type)))


@compiles(IsAmong)
def _as_sql(element: IsAmong, compiler: SQLCompiler, **options: Any) -> str:
    column, items = (compiler.process(clause, **options) for clause in element.clauses)
    if compiler.dialect.name == "sqlite":
        return f"{column} IN (SELECT value FROM json_each({items}))"
    return f"{column} = ANY ({items})"


def upsert(connection: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that takes `on_conflict_do_update` or `on_conflict_do_nothing`."""
    return upsert_in(connection.dialect.name, table)


def upsert_in(dialect: str, table: Table) -> sqlite.Insert | postgresql.Insert:
    """`upsert` for a statement that is built once for each engine."""
    return sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)
