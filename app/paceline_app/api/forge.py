"""The forge's webhooks, the bot's health, and tokens for one pull request."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Depends, Request
from pydantic import BaseModel, ConfigDict, Field

from paceline.forges.links import ForgeKind
from paceline.wire import Sha
from paceline_app.api.body import SizeLimit, received
from paceline_app.api.parameters import PullNumber
from paceline_app.auth.access import Uploader, Viewer
from paceline_app.bot import webhooks
from paceline_app.bot.forge_access import ForgeStatus, forge_status
from paceline_app.service import ServiceDep
from paceline_app.store import pull_tokens

router = APIRouter(tags=["forge"])
webhook_router = APIRouter(tags=["forge"])

_EVENT_LIMIT = SizeLimit(4 * 2**20)  # Only a huge push is larger, and reconciliation makes up for that.


class PullTokenRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    head: Sha


class PullToken(BaseModel):
    secret: str = Field(description="Uploads regular runs of this head of this pull request, and does nothing else.")
    expires: datetime


@router.get("/forge")
def get_forge(access: Viewer, service: ServiceDep) -> ForgeStatus | None:
    """How the bot is faring; null without a forge. Only the operator can connect one, with `paceline forge`."""
    with service.database.read() as connection:
        return forge_status(connection, access.project)


@router.post("/pulls/{number}/token", status_code=201)
def create_pull_token(access: Uploader, service: ServiceDep, number: PullNumber, asked: PullTokenRequest) -> PullToken:
    """A token for results that cannot be trusted, such as a fork's."""
    access.check_issuing()
    with service.database.write() as connection:
        secret, expires = pull_tokens.create(connection, access.project.id, number, asked.head)
    return PullToken(secret=secret, expires=expires)


async def _event_body(request: Request) -> bytes:
    async with received(request, _EVENT_LIMIT) as file:
        return file.read()


@webhook_router.post("/api/v1/webhooks/{kind}", status_code=204)
def receive_webhook(
    kind: ForgeKind, body: Annotated[bytes, Depends(_event_body)], service: ServiceDep, request: Request
) -> None:
    """One address for every repository. It answers once the work is stored, and never waits for the forge."""
    webhooks.receive(service.database, kind, request.headers, body)
