"""Projects and their settings."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator
from sqlalchemy import Connection, Row, bindparam, select, update

from paceline.forges.links import ForgeKind, ForgeLinks
from paceline.policy import Policy
from paceline.wire import Label, Link
from paceline_app.errors import ConflictError, InvalidError, NotFoundError
from paceline_app.store.database import now
from paceline_app.store.pinned_views import MOST_VIEWS, PinnedView
from paceline_app.store.schema import forges, projects
from paceline_app.store.sql import upsert
from paceline_app.store.versions import NO_EVIDENCE

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")
_PROJECTS = select(projects, forges.c.settings["kind"].as_string().label("forge_kind")).outerjoin(forges)
_BY_NAME = _PROJECTS.where(projects.c.name == bindparam("name"))


class WorkerSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    confirmations: int = Field(2, ge=0, le=5, description="How often a suspect is measured again, at most.")
    confirm_seconds: float = Field(
        100, ge=1, le=86_400, description="The time for one confirmation's pairs, or one trunk commit's."
    )
    baselines: bool = Field(True, description="Measure a merge base that has no run.")
    bisect_steps: bool = Field(True, description="Trace trunk's regressions to one commit.")
    measure_trunk: bool = Field(False, description="Measure every new trunk commit.")
    measure_trunk_in_turn: bool = Field(False, description="Measure every new trunk commit in turn with its parent.")
    measure_pulls: bool = Field(False, description="Measure every new head of a pull request.")
    daily_minutes: float = Field(480, ge=0, le=1e6, description="All workers' time in any 24 hours.")
    job_minutes: float = Field(60, gt=0, le=1440, description="The time for one attempt at a job, with its builds.")
    attempts: int = Field(3, ge=1, le=10, description="How often a job is tried before it stops.")
    lease_seconds: float = Field(30, ge=1, le=3600, description="A worker that is silent for this long is gone.")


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
    repository_kind: ForgeKind | None = Field(
        None, description="Its forge's kind, if none is connected and the host's name does not tell."
    )
    public_badge: bool = Field(False, description="Whether anyone may see the badge of a private project.")
    policy: Policy = Field(default_factory=Policy)
    workers: WorkerSettings = Field(default_factory=WorkerSettings)
    bot: BotSettings = Field(default_factory=BotSettings)
    pinned_views: list[PinnedView] = Field([], max_length=MOST_VIEWS, description="The trends on the project's page.")

    @field_validator("pinned_views")
    @classmethod
    def _ids_differ(cls, views: list[PinnedView]) -> list[PinnedView]:
        if len({view.id for view in views}) < len(views):
            raise ValueError("give each view an id of its own")
        return views

    def tracks(self, branch: str) -> bool:
        return branch == self.trunk or any(fnmatchcase(branch, pattern) for pattern in self.release_branches)


@dataclass(frozen=True)
class Project:
    id: int
    name: str
    settings: ProjectSettings
    forge_kind: ForgeKind | None = None  # None until a forge is connected.

    @classmethod
    def from_row(cls, row: Row[Any]) -> Self:
        return cls(row.id, row.name, ProjectSettings.model_validate(row.settings), row.forge_kind)

    @property
    def forge_links(self) -> ForgeLinks:
        return ForgeLinks(self.settings.repository_url, self.settings.repository_kind or self.forge_kind)


def create(connection: Connection, name: str, settings: ProjectSettings) -> Project:
    if not _NAME.fullmatch(name):
        raise InvalidError.at("name", "use up to 100 letters, digits, dots, dashes and underscores")
    values = {"name": name, "settings": settings.model_dump(mode="json"), "created": now(connection)}
    statement = upsert(connection, projects).values(values).on_conflict_do_nothing().returning(projects.c.id)
    project_id = connection.scalar(statement.execution_options(**NO_EVIDENCE))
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
    return Project.from_row(connection.execute(_PROJECTS.where(projects.c.id == project_id)).one())


def every(connection: Connection) -> list[Project]:
    return [Project.from_row(row) for row in connection.execute(_PROJECTS.order_by(projects.c.name))]


def ids(connection: Connection) -> list[int]:
    return list(connection.scalars(select(projects.c.id)))


def any_exist(connection: Connection) -> bool:
    return connection.scalar(select(projects.c.id).limit(1)) is not None


def save_settings(connection: Connection, project_id: int, settings: ProjectSettings) -> None:
    connection.execute(
        update(projects).where(projects.c.id == project_id).values(settings=settings.model_dump(mode="json"))
    )


def save_pinned_views(connection: Connection, project: Project, views: list[PinnedView]) -> None:
    """`project` must have been read under its lock. No comparison rests on these, so none is judged again."""
    settings = project.settings.model_copy(update={"pinned_views": views}).model_dump(mode="json")
    statement = update(projects).where(projects.c.id == project.id).values(settings=settings)
    connection.execute(statement.execution_options(**NO_EVIDENCE))
