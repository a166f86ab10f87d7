"""Muting series, and joining those of a renamed benchmark."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, ConfigDict, Field

from paceline.policy import Pattern
from paceline.wire import Text
from paceline_app import actions
from paceline_app.actions.mutes import Muting
from paceline_app.analysis import series
from paceline_app.analysis.series import SeriesKey, SeriesReport
from paceline_app.api.parameters import Limit, Page, PageCursor, page_at
from paceline_app.auth.access import Maintainer, Viewer
from paceline_app.errors import NotFoundError
from paceline_app.service import ServiceDep

router = APIRouter(tags=["administration"])


class MuteRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    pattern: Pattern
    must_match: bool = Field(True, description="Refuse a pattern that matches no series yet.")


class JoinRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    old: Text = Field(description="A name, or a label with its params.")
    new: Text
    confirmed: bool = Field(False, description="Join them even if both are still measured.")


class Joined(BaseModel):
    joined: int = Field(description="The series that were not joined so before.")


class Join(BaseModel):
    old: SeriesReport
    new: SeriesReport


@router.post("/mutes")
def mute(access: Maintainer, service: ServiceDep, asked: MuteRequest) -> Muting:
    """Add a pattern to the setting `policy.mute`."""
    return actions.set_muted(
        service.database, access.project, asked.pattern, True, access.actor, must_match=asked.must_match
    )


@router.delete("/mutes")
def unmute(access: Maintainer, service: ServiceDep, pattern: Annotated[Pattern, Query()]) -> Muting:
    return actions.set_muted(service.database, access.project, pattern, False, access.actor)


@router.get("/joins")
def list_joins(access: Viewer, service: ServiceDep, limit: Limit = 100, cursor: PageCursor = None) -> Page[Join]:
    offset = cursor or 0
    with service.database.read() as connection:
        found = series.joined(connection, access.project)[offset : offset + limit + 1]
    return page_at([Join(old=old.report(), new=new.report()) for old, new in found], offset, limit)


@router.post("/joins")
def join(access: Maintainer, service: ServiceDep, asked: JoinRequest) -> Joined:
    """Let a new name continue the history of an old one, on every testbed."""
    count = actions.join_renamed(
        service.database, access.project, asked.old, asked.new, access.actor, confirmed=asked.confirmed
    )
    return Joined(joined=count)


@router.delete("/joins/{key}", status_code=204)
def part(access: Maintainer, service: ServiceDep, key: SeriesKey) -> None:
    """Undo a join, by the `key` of its old series."""
    if not actions.part_series(service.database, access.project, key, access.actor):
        raise NotFoundError(f"the series {key} is joined to no other")
