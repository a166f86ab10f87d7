"""Making tokens, and revoking them."""

from collections.abc import Collection

from paceline_app.errors import ConflictError, Difference, NotFoundError, StaleError
from paceline_app.store import audit_log, members, tokens
from paceline_app.store.audit_log import OPERATOR
from paceline_app.store.database import Connection, Database
from paceline_app.store.projects import Project
from paceline_app.store.tokens import Scope, Token


def create_token(
    connection: Connection,
    project: Project,
    scopes: Collection[Scope],
    name: str,
    actor: str = OPERATOR,
    newest_seen: int | None = None,
) -> tuple[Token, str]:
    """A new token and its secret, unless one like it was made after the token `newest_seen`, as by the same request.

    Needs the project's write lock.
    """
    for token in tokens.of_project(connection, project.id) if newest_seen is not None else ():
        is_alike = (token.name, set(token.scopes), token.revoked) == (name, set(scopes), None)
        if is_alike and token.id > (newest_seen or 0):
            raise StaleError(
                "such a token has been made already. Its secret cannot be shown again: if that is lost, revoke it",
                [Difference(token.title, "no such token", f"{token.prefix}… ({', '.join(token.scopes)})")],
            )
    token, secret = tokens.create(connection, project.id, scopes, name)
    after = ", ".join(token.scopes)
    audit_log.record(connection, project.id, actor, "token-created", _subject(token), after=after, page="/settings")
    return token, secret


def revoke_token(
    database: Database, project: Project, token_id: int, actor: str = OPERATOR, *, keep_an_admin: bool = False
) -> Token:
    """Revoke a token, and return it as it was before."""
    with database.write(project.id) as connection:
        every = {token.id: token for token in tokens.of_project(connection, project.id)}
        if not (token := every.pop(token_id, None)):
            raise NotFoundError(f"the project has no token {token_id}")
        if token.revoked:
            return token
        has_admin = any("admin" in each.scopes and not each.revoked for each in every.values()) or any(
            member.role == "admin" for member in members.of_project(connection, project.id)
        )
        if keep_an_admin and not has_admin:
            raise ConflictError("this token is the project's last admin; sign in with a new one first")
        tokens.revoke(connection, token.id)
        before = ", ".join(token.scopes)
        audit_log.record(
            connection, project.id, actor, "token-revoked", _subject(token), before=before, page="/settings"
        )
    return token


def _subject(token: Token) -> str:
    return f"token {token.id} ({token.name})" if token.name else token.title
