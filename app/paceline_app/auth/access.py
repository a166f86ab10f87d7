"""Who is asking, and what they may do with a project."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Literal, NamedTuple
from urllib.parse import urlsplit

from fastapi import Depends, Path, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from paceline.wire import Run
from paceline_app.auth.ci_credentials import CiCredential, identify
from paceline_app.errors import ForbiddenError, NotFoundError, SignInNeededError
from paceline_app.service import Service, ServiceDep
from paceline_app.store import members, projects, sessions, tokens
from paceline_app.store.database import Connection
from paceline_app.store.members import ROLES, Role
from paceline_app.store.projects import Project
from paceline_app.store.sessions import Session
from paceline_app.store.tokens import SCOPES, Scope, Token
from paceline_app.threads import look_up

SESSION_COOKIE = "paceline_session"

_UNKNOWN_TOKEN = "the token is not known here, or was revoked"
_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
_Need = Scope | Literal["maintainer", "insider"]


@dataclass(frozen=True)
class Access:
    """What the caller of a request may do with the project that it names."""

    project: Project
    scopes: frozenset[Scope]
    actor: str  # Who to name beside a note or a change.
    role: Role | None  # None for a token that cannot read.
    credential: CiCredential | None = None  # Limits which runs may be uploaded.
    is_outsider: bool = False  # Admitted only because the project is public. Such a reader starts no analysis.
    token_id: int | None = None  # Of the project's token that admitted the caller, if one did.
    is_insider: bool = False  # Has a role of their own, rather than one that a public project or a CI job lends.

    @property
    def may_maintain(self) -> bool:
        return self.role in ("maintainer", "admin")

    @property
    def may_administer(self) -> bool:
        return self.role == "admin"

    def allows(self, need: _Need) -> bool:
        if need == "insider":
            return self.is_insider
        return self.may_maintain if need == "maintainer" else need in self.scopes

    @property
    def is_trusted(self) -> bool:
        """Whether its runs may feed trunk's history, and outweigh those of a pull-only credential."""
        return "upload" in self.scopes

    def check_upload(self, run: Run) -> None:
        """Raise `ForbiddenError` unless the caller may upload this run."""
        if not self.is_trusted and run.pull is None:
            raise ForbiddenError.at("pull", "the token may upload only the runs of pull requests")
        if not self.is_trusted and run.purpose != "regular":
            raise ForbiddenError.at("purpose", "the token may upload only regular runs")
        if self.credential:
            self.credential.check(run)

    def check_issuing(self) -> None:
        """Raise `ForbiddenError` unless the caller may have a token made for a pull request."""
        if self.credential and not self.credential.may_issue:
            raise ForbiddenError("this credential is itself limited to one pull request or branch")


class Grant(NamedTuple):
    role: Role
    actor: str
    token_id: int | None = None


@dataclass(frozen=True)
class Visitor:
    """A browser's session and roles. They are read for every request, so that taking one away works at once."""

    session: Session | None = None
    grants: Mapping[int, Grant] = field(default_factory=dict)  # By project id.


def role_of(token: Token) -> Role | None:
    if "admin" in token.scopes:
        return "admin"
    return "viewer" if "read" in token.scopes else None


def visitor_of(request: Request) -> Visitor:
    """The browser behind a request, from its cookie."""
    if not (secret := request.cookies.get(SESSION_COOKIE)):
        return Visitor()
    if not hasattr(request.state, "visitor"):
        request.state.visitor = visitor_with(request.app.state.service, secret)
    visitor: Visitor = request.state.visitor
    return visitor


def visitor_with(service: Service, secret: str) -> Visitor:
    with service.database.read() as connection:
        session = sessions.find(connection, secret)
        return Visitor(session, _grants(connection, session) if session else {})


def is_cross_site(request: Request) -> bool:
    """Whether a browser says that another origin caused the request. One that says nothing has SameSite to stop it."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    if not (origin := request.headers.get("origin")):
        return False
    service: Service = request.app.state.service
    ours = (urlsplit(url) for url in (str(request.base_url), service.settings.public_url) if url)
    return all(origin != f"{url.scheme}://{url.netloc}" for url in ours)


def refuse_cross_site(request: Request) -> None:
    if is_cross_site(request):
        raise ForbiddenError("the request came from another site; make the change on Paceline's own pages")


def requires(need: _Need) -> Callable[..., Awaitable[Access]]:
    """A dependency that admits those who meet `need`. To outsiders, a private project looks like one not there."""

    async def admit(
        name: Annotated[str, Path(alias="project")], request: Request, service: ServiceDep, bearer: _Bearer
    ) -> Access:
        def find(connection: Connection) -> tuple[Project | None, Token | None]:
            return projects.find(connection, name), tokens.find(connection, bearer.credentials) if bearer else None

        project, token = await look_up(service.database, find)
        if token:
            access = _admit_token(token, project, need)
        elif bearer:
            access = _admit_ci(await run_in_threadpool(identify, service, project, bearer.credentials), project, need)
        else:
            if request.method not in ("GET", "HEAD") and SESSION_COOKIE in request.cookies:
                refuse_cross_site(request)
            access = _admit_visitor(await run_in_threadpool(visitor_of, request), project, need)
        request.state.access = access
        return access

    return admit


def admitted(request: Request) -> Access | None:
    """What `requires` granted to this request, if it got that far."""
    return getattr(request.state, "access", None)


def visible_projects(request: Request, service: ServiceDep, bearer: _Bearer) -> list[Project]:
    """A dependency: the projects that whoever asks may read, by name."""
    with service.database.read() as connection:
        every = projects.every(connection)
        token = _known_token(connection, bearer) if bearer else None
    granted: set[int] = set()
    if not token:
        granted.update(visitor_of(request).grants)
    elif role_of(token):
        granted.add(token.project_id)
    return [project for project in every if project.settings.public or project.id in granted]


def _known_token(connection: Connection, bearer: HTTPAuthorizationCredentials) -> Token:
    if token := tokens.find(connection, bearer.credentials):
        return token
    raise SignInNeededError(_UNKNOWN_TOKEN)


def _grants(connection: Connection, session: Session) -> dict[int, Grant]:
    held = [
        (token.project_id, Grant(role, token.title, token.id)) for token in session.tokens if (role := role_of(token))
    ]
    if person := session.person:
        held += [(key, Grant(role, person.handle)) for key, role in members.roles_of(connection, person).items()]
    highest: dict[int, Grant] = {}
    for project_id, grant in held:
        if project_id not in highest or ROLES.index(grant.role) >= ROLES.index(highest[project_id].role):
            highest[project_id] = grant
    return highest


def _with_implied(scopes: list[Scope]) -> frozenset[Scope]:
    if "admin" in scopes:
        return frozenset(SCOPES)
    return frozenset([*scopes, "upload-pulls"] if "upload" in scopes else scopes)


def _admit_token(token: Token, project: Project | None, need: _Need) -> Access:
    is_public = project is not None and project.settings.public
    if project and token.project_id == project.id:
        scopes = _with_implied([*token.scopes, "read"] if is_public else token.scopes)
        role = role_of(token) or ("viewer" if is_public else None)
        access = Access(project, scopes, token.title, role, token_id=token.id, is_insider=bool(role_of(token)))
        if not access.allows(need):
            scope = {"maintainer": "admin", "insider": "read"}.get(need, need)
            needed = "upload or upload-pulls" if need == "upload-pulls" else scope
            raise ForbiddenError(
                f"this needs the scope {needed}; the token has {', '.join(token.scopes)}. {_how_to_get(project, scope)}"
            )
        return access
    if not is_public:
        raise NotFoundError("there is no such project, or the token belongs to another")
    if need != "read":
        raise ForbiddenError("the token belongs to another project")
    return _admit_visitor(Visitor(), project, need)


def _admit_ci(credential: CiCredential | None, project: Project | None, need: _Need) -> Access:
    if not credential or not project:
        raise SignInNeededError(_UNKNOWN_TOKEN)
    role: Role | None = "viewer" if "read" in credential.scopes else None
    access = Access(project, _with_implied(credential.scopes), credential.actor, role, credential)
    if not access.allows(need):
        raise ForbiddenError("a CI job's credential cannot do this; use a token of the project")
    return access


def _admit_visitor(visitor: Visitor, project: Project | None, need: _Need) -> Access:
    if project and (grant := visitor.grants.get(project.id)):
        scopes = _with_implied(["admin" if grant.role == "admin" else "read"])
        access = Access(project, scopes, grant.actor, grant.role, token_id=grant.token_id, is_insider=True)
        if not access.allows(need):
            needed = "maintainer" if need == "maintainer" else "admin"
            raise ForbiddenError(
                f"this needs the role {needed}; yours is {grant.role}. {_how_to_get(project, 'admin')}"
            )
        return access
    if project and project.settings.public and need == "read":
        return Access(project, frozenset(["read"]), "anyone", "viewer", is_outsider=True)
    raise SignInNeededError("sign in, or send a token of the project as `Authorization: Bearer TOKEN`")


def _how_to_get(project: Project, scope: str) -> str:
    return f"Where the service runs, `paceline token create {project.name} --scope {scope}` makes a token that may"


async def viewer_or_none(
    name: Annotated[str, Path(alias="project")], request: Request, service: ServiceDep, bearer: _Bearer
) -> Access | None:
    """A dependency, for what answers outsiders too."""
    try:
        return await requires("read")(name, request, service, bearer)
    except (SignInNeededError, ForbiddenError, NotFoundError):
        return None


Viewer = Annotated[Access, Depends(requires("read"))]
Insider = Annotated[Access, Depends(requires("insider"))]
Uploader = Annotated[Access, Depends(requires("upload-pulls"))]
Maintainer = Annotated[Access, Depends(requires("maintainer"))]
Admin = Annotated[Access, Depends(requires("admin"))]
VisibleProjects = Annotated[list[Project], Depends(visible_projects)]
