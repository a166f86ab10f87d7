"""Uploading another tool's result file as it is, with the run's description in the query."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from paceline import formats
from paceline.errors import PacelineError
from paceline.facts import parse_given
from paceline.units import Better
from paceline.wire import MAX_PULL_NUMBER, Label, Link, Receipt, Run, Sha, Text
from paceline_app.api.body import Upload
from paceline_app.api.parsing import MAX_STRUCTURES, MAX_VALUES, check_count
from paceline_app.api.runs import accept_run
from paceline_app.auth.access import Uploader
from paceline_app.errors import InvalidError
from paceline_app.service import ServiceDep

router = APIRouter(tags=["runs"])

_ANY_FILE = {
    "required": True,
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
}


class Description(BaseModel):
    model_config = ConfigDict(extra="forbid")

    commit: Sha
    branch: Label
    testbed: Label
    fact: list[str] = Field([], description="A fact of the testbed, as NAME=VALUE. Repeatable.")
    parent: Sha | None = Field(None, description="The commit's first parent.")
    time: datetime | None = Field(None, description="The commit's time.")
    title: Text | None = None
    suite: Label | None = None
    pull: int | None = Field(None, ge=0, le=MAX_PULL_NUMBER)
    base: Sha | None = Field(None, description="Needed with `pull`.")
    shard: str | None = Field(None, pattern=r"^[0-9]{1,9}/[0-9]{1,9}$", examples=["0/4"])
    key: Label | None = None
    ci_url: Link | None = None
    format: Label | None = Field(None, description="Default: recognised from the content.")
    better: Better | None = Field(None, description="The direction of every result in the file.")


class FileReceipt(Receipt):
    format: str
    notes: list[str] = Field(description="What was left out or assumed.")


@router.post(
    "/files",
    status_code=201,
    responses={200: {"model": FileReceipt, "description": "It was stored before."}},
    openapi_extra={"requestBody": _ANY_FILE},
)
def upload_file(
    access: Uploader,
    given: Annotated[Description, Query()],
    body: Upload,
    service: ServiceDep,
    request: Request,
    response: Response,
) -> FileReceipt:
    """Store a result file of any known format as a run."""
    better = (("*", given.better),) if given.better else ()
    options = formats.ReadOptions(format=given.format, better=better, max_bytes=service.settings.max_body_bytes)
    content = _within_limits(body.read())
    try:
        reading = formats.read(content, "body", options)
    except PacelineError as error:
        raise InvalidError.at("body", str(error).removeprefix("body: ")) from None
    try:
        run = Run.model_validate(dict(reading.file) | _fields(given, reading))
    except ValidationError as error:
        raise InvalidError.from_validation(error.errors()) from None
    receipt = accept_run(run, access, service, request, response)
    return FileReceipt(**receipt.model_dump(), format=reading.format, notes=reading.notes)


def _within_limits(content: bytes) -> bytes:
    """Refuse a file with too many parts. Its format is not known yet, so this counts the separators of them all."""
    check_count(max(map(content.count, b",;|\t\n\r")), MAX_VALUES, "lines, samples and other values")
    check_count(sum(map(content.count, b"[{")), MAX_STRUCTURES // 3, "objects and lists")
    return content


def _fields(given: Description, reading: formats.Reading) -> dict[str, Any]:
    if (given.pull is None) != (given.base is None):
        raise InvalidError.at("base" if given.base is None else "pull", "`pull` and `base` go together")
    own = reading.file
    commit = own.commit.model_dump() if own.commit and own.commit.sha == given.commit else {"sha": given.commit}
    commit |= given.model_dump(include={"time", "title"}, exclude_none=True)
    fields = given.model_dump(include={"branch", "suite", "key", "ci_url"}, exclude_none=True)
    fields["commit"] = commit | ({"parents": [given.parent], "ancestors": []} if given.parent else {})
    try:
        facts = {**(own.testbed.facts if own.testbed else reading.facts), **parse_given(given.fact)}
    except PacelineError as error:
        raise InvalidError.at("fact", str(error)) from None
    fields["testbed"] = {"name": given.testbed, "facts": facts}
    if given.pull is not None:
        fields["pull"] = {"number": given.pull, "base": given.base}
    if given.shard:
        fields["shard"] = dict(zip(("index", "count"), given.shard.split("/"), strict=True))
    return fields
