"""Each pull request's judged comparison, with the version of what it rests on. They can all be made again."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select, update

from paceline_app.store.schema import judgements
from paceline_app.store.sql import IsAmong, now, upsert


class Stamp(NamedTuple):
    version: str
    judged: datetime
    is_settled: bool  # Clean, against the base itself.


class StoredJudgement(NamedTuple):
    """`abridged` lacks the rows that call for nothing. Both are empty for a pull request without runs."""

    version: str
    is_settled: bool
    abridged: bytes
    whole: bytes


_IN_PROJECT = judgements.c.project_id == bindparam("project")
_AMONG = IsAmong(judgements.c.number, "numbers")
_STAMPS = select(judgements.c.number, *(judgements.c[name] for name in Stamp._fields)).where(_IN_PROJECT, _AMONG)
_CURRENT = (_IN_PROJECT, judgements.c.number == bindparam("number"), judgements.c.version == bindparam("version"))
_WHOLE, _ABRIDGED = (select(column).where(*_CURRENT) for column in (judgements.c.whole, judgements.c.abridged))


def stamps(connection: Connection, project_id: int, numbers: Collection[int]) -> dict[int, Stamp]:
    found = connection.execute(_STAMPS, {"project": project_id, "numbers": numbers})
    return {number: Stamp(*fields) for number, *fields in found}


def load(connection: Connection, project_id: int, number: int, version: str, *, abridged: bool = False) -> bytes | None:
    """The stored judgement, if it is of this version."""
    wanted = {"project": project_id, "number": number, "version": version}
    found: bytes | None = connection.scalar(_ABRIDGED if abridged else _WHOLE, wanted)
    return found


def save(connection: Connection, project_id: int, number: int, judgement: StoredJudgement) -> bool:
    """Store a judgement, and return whether it says anything else than the one before."""
    stamp = {"version": judgement.version, "judged": now(connection)}
    alike = update(judgements).filter_by(project_id=project_id, number=number, whole=judgement.whole)
    if connection.execute(alike.values(stamp)).rowcount:
        return False
    values = judgement._asdict() | stamp
    statement = upsert(connection, judgements).values(project_id=project_id, number=number, **values)
    connection.execute(statement.on_conflict_do_update(index_elements=["project_id", "number"], set_=values))
    return True
