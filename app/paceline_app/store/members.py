"""People's roles in projects."""

import re
from datetime import datetime
from typing import Literal, get_args

from pydantic import BaseModel, Field
from sqlalchemy import Connection, delete, or_, select, update

from paceline_app.errors import InvalidError
from paceline_app.store import sessions
from paceline_app.store.database import now
from paceline_app.store.schema import members
from paceline_app.store.sessions import Person
from paceline_app.store.sql import upsert

Role = Literal["viewer", "maintainer", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)  # Each may do all that those before it may.

_HANDLE = re.compile(r"github:[a-z0-9][a-z0-9_-]{0,99}|[a-z0-9.!#$%&'*+/=?^_`{|}~-]{0,64}@[a-z0-9-]+(\.[a-z0-9-]+)+")
_LONGEST_HANDLE = 254


class Member(BaseModel):
    id: int
    handle: str = Field(description="An e-mail address, `github:LOGIN`, or `@DOMAIN` for every address there.")
    role: Role
    account: str | None = Field(description="The provider's id of the person; null until they first sign in.")
    created: datetime


def handle_from(text: str) -> str:
    """`text` as it is stored. ASCII only, since lowering other letters can turn one address into another."""
    text = text.strip()
    if not (text.isascii() and len(text) <= _LONGEST_HANDLE and _HANDLE.fullmatch(text.lower())):
        raise InvalidError.at("handle", "use an e-mail address, github:LOGIN, or @DOMAIN for every address there")
    return text.lower()


def add(connection: Connection, project_id: int, handle: str, role: Role) -> Member:
    """Add a member, or change the role of one."""
    handle = handle_from(handle)
    account = sessions.account_of(connection, handle)  # Someone who is signed in already need not do it again.
    statement = (
        upsert(connection, members)
        .values(project_id=project_id, handle=handle, role=role, account=account, created=now(connection))
        .on_conflict_do_update(index_elements=["project_id", "handle"], set_={"role": role})
    )
    return Member.model_validate(connection.execute(statement.returning(members)).mappings().one())


def of_project(connection: Connection, project_id: int) -> list[Member]:
    query = select(members).where(members.c.project_id == project_id).order_by(members.c.id)
    return [Member.model_validate(row) for row in connection.execute(query).mappings()]


def remove(connection: Connection, member_id: int) -> None:
    connection.execute(delete(members).filter_by(id=member_id))


def claim(connection: Connection, person: Person) -> None:
    """Tie what awaits this handle to the account, so that a later owner of the login or address inherits nothing."""
    unclaimed = (members.c.handle == person.handle, members.c.account.is_(None))
    connection.execute(update(members).where(*unclaimed).values(account=person.account))


def roles_of(connection: Connection, person: Person) -> dict[int, Role]:
    """By project id. A role of the person's own replaces that of their domain."""
    domain = "@" + person.handle.rpartition("@")[2]
    query = select(members).where(or_(members.c.account == person.account, members.c.handle == domain))
    rows = sorted(connection.execute(query), key=lambda row: (row.account is not None, ROLES.index(row.role)))
    return {row.project_id: row.role for row in rows}
