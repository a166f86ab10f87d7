"""Who is asking, and what they may do with a project."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Path
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from paceline_app.refusals import ForbiddenError, NotFoundError, SignInNeededError
from paceline_app.service import Served
from paceline_app.store import projects, tokens
from paceline_app.store.projects import Project
from paceline_app.store.tokens import SCOPES, Scope

_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


@dataclass(frozen=True)
class Access:
    project: Project
    scopes: frozenset[Scope]
    actor: str  # Who to name beside a note or a change.


def _with_implied(scopes: list[Scope]) -> frozenset[Scope]:
    if "admin" in scopes:
        return frozenset(SCOPES)
    return frozenset([*scopes, "upload-pulls"] if "upload" in scopes else scopes)


def requires(scope: Scope) -> Callable[..., Access]:
    """A dependency that admits holders of `scope`. To outsiders, a private project looks like one that is not there."""

    def admit(name: Annotated[str, Path(alias="project")], service: Served, bearer: _Bearer) -> Access:
        with service.database.read() as connection:
            project = projects.find(connection, name)
            token = tokens.find(connection, bearer.credentials) if bearer else None
        if bearer and not token:
            raise SignInNeededError("the token is not known here, or was revoked")
        is_public = project is not None and project.settings.public
        if project and token and token.project_id == project.id:
            scopes = _with_implied([*token.scopes, "read"] if is_public else token.scopes)
            if scope not in scopes:
                needed = "upload or upload-pulls" if scope == "upload-pulls" else scope
                raise ForbiddenError(f"this needs the scope {needed}; the token has {', '.join(token.scopes)}")
            return Access(project, scopes, token.name or f"token {token.id}")
        if project and is_public and scope == "read":
            return Access(project, frozenset(["read"]), "anyone")
        if not token:
            raise SignInNeededError("send a token of the project, as `Authorization: Bearer TOKEN`")
        if is_public:
            raise ForbiddenError("the token belongs to another project")
        raise NotFoundError("there is no such project, or the token belongs to another")

    return admit


Reader = Annotated[Access, Depends(requires("read"))]
Uploader = Annotated[Access, Depends(requires("upload-pulls"))]
Admin = Annotated[Access, Depends(requires("admin"))]
