"""What changed between two releases, and the tags that name them."""

from fastapi import APIRouter

from paceline.wire import Tags
from paceline_app.auth.access import Uploader
from paceline_app.errors import ForbiddenError
from paceline_app.service import ServiceDep
from paceline_app.store import tags

router = APIRouter(tags=["releases"])


@router.post("/tags", status_code=204)
def tell_tags(access: Uploader, service: ServiceDep, told: Tags) -> None:
    """Say which commits tags name. One that is known already is moved."""
    if not access.is_trusted:
        raise ForbiddenError("the token may upload only the runs of pull requests")
    access.check_issuing()
    with service.database.read() as connection:
        news = tags.unknown(connection, access.project.id, told.tags)
    if news:  # Seldom, and a write makes every comparison stale.
        with service.database.write(access.project.id) as connection:
            for tag in news:
                tags.save(connection, access.project.id, tag)
