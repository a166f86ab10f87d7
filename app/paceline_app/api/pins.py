"""The views of trends that are pinned to a project's page."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, ConfigDict, Field

from paceline.wire import Text
from paceline_app.actions import pins
from paceline_app.analysis.pins import PinReport, reports
from paceline_app.api.parameters import Page
from paceline_app.auth.access import Access, Maintainer, Viewer
from paceline_app.service import Service, ServiceDep
from paceline_app.store.pinned_views import PinnedView, Title, ViewId

router = APIRouter(prefix="/pinned-views", tags=["trunk"])

_SEEN = "The title that the sender saw. If the view has another by now, the answer is 409."


class PinRequest(pins.NewPin):
    model_config = ConfigDict(extra="forbid")


class PinRenaming(BaseModel):
    model_config = ConfigDict(extra="forbid")

    title: Title
    seen: Text | None = Field(None, description=_SEEN)


@router.get("")
def list_pinned_views(access: Viewer, service: ServiceDep) -> Page[PinReport]:
    return Page(items=_reports(service, access, *access.project.settings.pinned_views), next=None)


@router.post("", status_code=201)
def pin_view(access: Maintainer, service: ServiceDep, asked: PinRequest) -> PinReport:
    """Safe to repeat: the same title, series and controls give the view that is there already."""
    view, _ = pins.pin(service.database, access.project, asked, access.actor)
    return _reports(service, access, view)[0]


@router.patch("/{id}")
def rename_view(access: Maintainer, service: ServiceDep, id: ViewId, asked: PinRenaming) -> PinReport:
    view, _ = pins.rename(service.database, access.project, id, asked.title, access.actor, asked.seen)
    return _reports(service, access, view)[0]


@router.delete("/{id}", status_code=204)
def unpin_view(
    access: Maintainer, service: ServiceDep, id: ViewId, seen: Annotated[Text | None, Query(description=_SEEN)] = None
) -> None:
    pins.unpin(service.database, access.project, id, access.actor, seen)


def _reports(service: Service, access: Access, *views: PinnedView) -> list[PinReport]:
    with service.database.read() as connection:
        return reports(connection, access.project, views)
