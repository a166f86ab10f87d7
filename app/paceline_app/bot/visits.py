"""Working with a project's forge from a job: its client, its rate limits, and the record of what went wrong."""

import functools
import logging
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from paceline.forges.forge import Forge
from paceline.forges.github import GitHub, github_api
from paceline.forges.gitlab import GitLab
from paceline.forges.http import ForgeError, ForgeUnavailableError
from paceline_app.bot.github_app import GitHubApp
from paceline_app.bot.secrets import read_secret
from paceline_app.links import Links
from paceline_app.service import Service
from paceline_app.store import forges
from paceline_app.store.forges import ForgeLink, ForgeSettings
from paceline_app.store.jobs import NotYetError
from paceline_app.store.projects import Project

_LONGEST_OUTAGE_PAUSE = 60
_LONGEST_LIMIT_PAUSE = 3600

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Visit:
    service: Service
    project: Project
    link: ForgeLink
    forge: Forge

    @property
    def links(self) -> Links:
        return Links.at(self.service.settings.public_url or "", self.project.name)

    def note(self, work: str, error: ForgeError | None) -> None:
        _note(self.service, self.project, work, error)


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
    return GitHub(github_api(settings.api_url, lambda: secret, timeout), settings.repository)


def visit(service: Service, project: Project, work: str, task: Callable[[Visit], None]) -> None:
    """Do `task` if the service speaks for this project. A refusal waits for the next reconciliation."""
    with service.database.read() as connection:
        link = forges.find(connection, project.id)
    if not link or not link.settings.posts:
        return
    if link.paused_until and (left := (link.paused_until - datetime.now(UTC)).total_seconds()) > 0:
        raise NotYetError(left)
    try:
        task(Visit(service, project, link, open_forge(link.settings, service.settings.forge_timeout_seconds)))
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
                forges.change(connection, project.id, faults=0)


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
        until = datetime.now(UTC) + timedelta(seconds=seconds)
        forges.change(connection, link.project_id, paused_until=until, faults=link.faults + 1)
    return seconds
