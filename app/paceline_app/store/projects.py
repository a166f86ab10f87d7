"""Projects and their settings."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection, Row, bindparam, select, update

from paceline.policy import Policy
from paceline.wire import Label, Link
from paceline_app.fleet.settings import WorkerSettings
from paceline_app.refusals import ConflictError, InvalidError, NotFoundError
from paceline_app.store.database import upsert
from paceline_app.store.schema import projects

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")
_BY_NAME = select(projects).where(projects.c.name == bindparam("name"))


class BotSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    other_jobs: bool = Field(True, description="Whether the comment classifies the pull request's other CI jobs.")
    measures_merge_queue: bool = Field(
        False, description="Whether a merge queue waits for runs of its own, or takes the pull request's verdict."
    )


class ProjectSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    public: bool = Field(False, description="Whether anyone may read the project.")
    trunk: Label = "main"
    release_branches: list[Label] = Field(
        default_factory=lambda: ["release/*"],
        description="Patterns of branches that keep a history of their own, after trunk's up to their branch point.",
    )
    repository_url: Link | None = Field(None, description="The repository's web address, for links to commits.")
    policy: Policy = Field(default_factory=Policy)
    workers: WorkerSettings = Field(default_factory=WorkerSettings)
    bot: BotSettings = Field(default_factory=BotSettings)

    def tracks(self, branch: str) -> bool:
        return branch == self.trunk or any(fnmatchcase(branch, pattern) for pattern in self.release_branches)


@dataclass(frozen=True)
class Project:
    id: int
    name: str
    settings: ProjectSettings

    @classmethod
    def from_row(cls, row: Row[Any]) -> Self:
        return cls(row.id, row.name, ProjectSettings.model_validate(row.settings))


def create(connection: Connection, name: str, settings: ProjectSettings) -> Project:
    if not _NAME.fullmatch(name):
        raise InvalidError.at("name", "use up to 100 letters, digits, dots, dashes and underscores")
    values = {"name": name, "settings": settings.model_dump(mode="json"), "created": datetime.now(UTC)}
    project_id = connection.scalar(
        upsert(connection, projects).values(values).on_conflict_do_nothing().returning(projects.c.id)
    )
    if project_id is None:
        raise ConflictError(f"the project {name} exists already; `paceline token create {name}` makes a new token")
    return Project(project_id, name, settings)


def find(connection: Connection, name: str) -> Project | None:
    row = connection.execute(_BY_NAME, {"name": name}).first() if _NAME.fullmatch(name) else None
    return Project.from_row(row) if row else None


def named(connection: Connection, name: str) -> Project:
    if project := find(connection, name):
        return project
    raise NotFoundError(f"there is no project {name}")


def get(connection: Connection, project_id: int) -> Project:
    return Project.from_row(connection.execute(select(projects).where(projects.c.id == project_id)).one())


def every(connection: Connection) -> list[Project]:
    return [Project.from_row(row) for row in connection.execute(select(projects).order_by(projects.c.name))]


def save_settings(connection: Connection, project_id: int, settings: ProjectSettings) -> None:
    connection.execute(
        update(projects).where(projects.c.id == project_id).values(settings=settings.model_dump(mode="json"))
    )
