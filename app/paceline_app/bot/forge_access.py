"""Working with a project's forge from a background task: its client, the back-off, and the record of faults."""

import functools
import logging
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from pydantic import BaseModel, Field

from paceline.forges.forge import Forge
from paceline.forges.gitea import Gitea
from paceline.forges.github import GitHub, github_api
from paceline.forges.gitlab import GitLab
from paceline.forges.http import ForgeError, ForgeUnavailableError
from paceline.forges.links import ForgeKind
from paceline_app.auth.forge_secrets import read_secret
from paceline_app.bot.github_app import GitHubApp
from paceline_app.links import Links
from paceline_app.service import Service
from paceline_app.store import forges
from paceline_app.store.database import Connection
from paceline_app.store.forges import ForgeLink, ForgeSettings
from paceline_app.store.projects import Project
from paceline_app.store.tasks import NotYetError

_LONGEST_OUTAGE_PAUSE = 60
_LONGEST_LIMIT_PAUSE = 3600

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ForgeSession:
    service: Service
    project: Project
    link: ForgeLink
    forge: Forge

    @property
    def links(self) -> Links:
        return Links.at(self.service.settings.public_url or "", self.project.name)

    def note(self, work: str, error: ForgeError | None) -> None:
        _note(self.service, self.project, work, error)


class ForgeStatus(BaseModel):
    kind: ForgeKind
    repository: str
    posts: bool = Field(description="Whether the service posts the comment. Otherwise `paceline comment` does, in CI.")
    ok: bool
    problem: str | None = Field(description="What is wrong, in plain sentences that hold no secret.")
    time: datetime = Field(description="When the forge was last tried.")


def forge_status(connection: Connection, project: Project) -> ForgeStatus | None:
    """How the work on a project's forge is going; None when it is connected to none."""
    if not (link := forges.find(connection, project.id)):
        return None
    return ForgeStatus(
        kind=link.settings.kind,
        repository=link.settings.repository,
        posts=link.settings.posts,
        ok=not link.problems,
        problem=" ".join(dict.fromkeys(link.problems.values())) or None,
        time=link.checked,
    )


def open_forge(settings: ForgeSettings, timeout: float) -> Forge:
    assert settings.secret_variable
    return _client(settings, read_secret(settings.secret_variable), timeout)


@functools.lru_cache(maxsize=32)  # A client keeps its connections, its installation token and its ETags.
def _client(settings: ForgeSettings, secret: str, timeout: float) -> Forge:
    if settings.app_id:
        return GitHubApp(settings.api_url, settings.repository, settings.app_id, secret, timeout)
    if not re.fullmatch("[!-~]+", secret):
        raise ForgeError(f"{settings.secret_variable} holds a space or a character that no token has.")
    if settings.kind == "gitlab":
        return GitLab(settings.api_url, settings.repository, secret, timeout)
    if settings.kind == "gitea":
        return Gitea(settings.api_url, settings.repository, secret, timeout)
    return GitHub(github_api(settings.api_url, lambda: secret, timeout), settings.repository)


def with_forge(service: Service, project: Project, work: str, action: Callable[[ForgeSession], None]) -> None:
    """Do `action` if the service speaks for this project. A refusal waits for the next reconciliation."""
    with service.database.read() as connection:
        link = forges.find(connection, project.id)
    if not link or not link.settings.posts:
        return
    if link.paused_until and (left := (link.paused_until - service.now()).total_seconds()) > 0:
        raise NotYetError(left)
    try:
        action(ForgeSession(service, project, link, open_forge(link.settings, service.settings.forge_timeout_seconds)))
    except ForgeUnavailableError as error:
        _note(service, project, work, error)
        raise NotYetError(_pause(service, link, error)) from None
    except ForgeError as error:
        _note(service, project, work, error)
        if error.status in (401, 403):
            _client.cache_clear()  # An installation token may be revoked, or be older than a new permission.
    else:
        _note(service, project, work, None)
        if link.faults:
            with service.database.write() as connection:
                forges.clear_faults(connection, project.id)


def _note(service: Service, project: Project, work: str, error: ForgeError | None) -> None:
    if error:
        _log.warning("%s: %s", project.name, error)
    with service.database.write(project.id) as connection:
        forges.note_outcome(connection, project.id, work, str(error) if error else None)


def _pause(service: Service, link: ForgeLink, error: ForgeUnavailableError) -> float:
    """Hold back all of the project's work on the forge, on every replica, and return for how long."""
    growth: int = 2 ** min(link.faults, 10)
    if error.retry_after is None:
        seconds = float(min(growth, _LONGEST_OUTAGE_PAUSE))
    else:
        seconds = min(error.retry_after * growth, _LONGEST_LIMIT_PAUSE) if error.grows else error.retry_after
    with service.database.write() as connection:
        forges.pause(connection, link.project_id, seconds)
    return seconds
