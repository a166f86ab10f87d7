"""The forge's webhooks, the bot's health, and tokens for one pull request."""

import json
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Depends, Request
from pydantic import BaseModel, ConfigDict, Field

from paceline.wire import Sha
from paceline_app.access import Reader, Uploader
from paceline_app.api.body import SizeLimit, received
from paceline_app.api.parameters import PullNumber
from paceline_app.bot import webhooks
from paceline_app.bot.health import ForgeStatus, forge_status
from paceline_app.refusals import ForbiddenError, InvalidError, SignInNeededError
from paceline_app.service import Served
from paceline_app.store import forges, projects, pull_tokens
from paceline_app.store.forges import Kind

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
def get_forge(access: Reader, service: Served) -> ForgeStatus | None:
    """How the bot is faring; null without a forge. Only the operator can connect one, with `paceline forge`."""
    with service.database.read() as connection:
        return forge_status(connection, access.project)


@router.post("/pulls/{number}/token", status_code=201)
def create_pull_token(access: Uploader, service: Served, number: PullNumber, wish: PullTokenRequest) -> PullToken:
    """A token for results that cannot be trusted, such as a fork's."""
    if access.credential and not access.credential.may_issue:
        raise ForbiddenError("this credential is itself limited to one pull request or branch")
    with service.database.write() as connection:
        secret, expires = pull_tokens.create(connection, access.project.id, number, wish.head)
    return PullToken(secret=secret, expires=expires)


async def _event_body(request: Request) -> bytes:
    async with received(request, _EVENT_LIMIT) as file:
        return file.read()


@webhook_router.post("/api/v1/webhooks/{kind}", status_code=204)
def receive_webhook(
    kind: Kind, body: Annotated[bytes, Depends(_event_body)], service: Served, request: Request
) -> None:
    """One address for every repository. It answers once the work is stored, and never waits for the forge."""
    with service.database.read() as connection:
        links = [link for link in forges.every(connection) if link.settings.kind == kind]
    if not (signed := [link for link in links if webhooks.is_signed_for(link.settings, request.headers, body)]):
        raise SignInNeededError("the webhook's secret is not that of any connected project")
    name = request.headers.get(f"x-{kind}-event", "")
    try:
        event = json.loads(body)
        for link in signed:
            if link.settings.repository.lower() == webhooks.repository_of(event).lower():
                with service.database.write(link.project_id) as connection:
                    delivery = webhooks.Delivery(connection, projects.get(connection, link.project_id))
                    (delivery.from_github if kind == "github" else delivery.from_gitlab)(name, event)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InvalidError.at("body", "not the JSON of this event; the content type must be application/json") from None
