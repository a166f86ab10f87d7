"""Whether the bot can do its work, for the project's page."""

from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from paceline_app.store import forges
from paceline_app.store.forges import Kind
from paceline_app.store.projects import Project


class ForgeStatus(BaseModel):
    kind: Kind
    repository: str
    posts: bool = Field(description="Whether the service posts the comment. Otherwise `paceline comment` does, in CI.")
    ok: bool
    problem: str | None = Field(description="What is wrong, in plain sentences that hold no secret.")
    time: datetime = Field(description="When the forge was last tried.")


def forge_status(connection: Connection, project: Project) -> ForgeStatus | None:
    """None when the project is connected to no forge."""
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
