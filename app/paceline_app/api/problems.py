"""Every error of the API in one shape: the problem details of RFC 9457."""

import errno
import logging
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from paceline_app.errors import InvalidError, RequestError, StaleError, TooManyRequestsError
from paceline_app.store.database import OUTAGES, cause_of, is_outage

MEDIA_TYPE = "application/problem+json"
HANDLED = (RequestError, RequestValidationError, HTTPException, ClientDisconnect, *OUTAGES, Exception)

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

_log = logging.getLogger(__name__)


class FieldError(BaseModel):
    field: str = Field(examples=["results[3].samples[0]"])
    message: str


class StaleValue(BaseModel):
    what: str
    seen: str
    now: str


class Problem(BaseModel):
    type: str = Field(examples=["urn:paceline:problem:invalid"])
    title: str
    status: int
    detail: str
    errors: list[FieldError]
    differences: list[StaleValue] | None = Field(None, description="For the type `stale`: what has changed.")


DOCUMENTED: dict[int | str, dict[str, Any]] = {
    status: {"description": description, "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}}
    for status, description in {"4XX": "The request was refused.", "503": "The database is unavailable."}.items()
}


def as_refusal(error: Exception) -> Exception:
    """The `RequestError` that one of the framework's errors stands for, or else `error` itself."""
    if isinstance(error, HTTPException) and isinstance(error.__cause__, RequestError | OSError):
        return error.__cause__  # FastAPI calls whatever goes wrong while it reads a body a 400.
    if isinstance(error, RequestValidationError):
        # The first part of each location only says "query", "path" or "body".
        return InvalidError.from_validation([each | {"loc": each["loc"][1:]} for each in error.errors()])
    if isinstance(error, ClientDisconnect):
        return RequestError("the connection closed before the whole body had arrived")
    return error


def problem_of(error: Exception) -> tuple[Problem, dict[str, str]]:
    """The problem that `error` stands for, and the headers that go with it."""
    error = as_refusal(error)
    if isinstance(error, RequestError):
        problem = _problem(error.status, error.kind, str(error))
        problem.errors = [FieldError(field=field, message=message) for field, message in error.fields]
        if isinstance(error, StaleError):
            problem.differences = [StaleValue(**each._asdict()) for each in error.differences]
        if isinstance(error, TooManyRequestsError):
            return problem, {"Retry-After": str(error.retry_after)}
        return problem, {"WWW-Authenticate": "Bearer"} if error.status == HTTPStatus.UNAUTHORIZED else {}
    if isinstance(error, HTTPException):
        kind = HTTPStatus(error.status_code).phrase.lower().replace(" ", "-")
        return _problem(error.status_code, kind, error.detail), dict(error.headers or {})
    if is_outage(error):
        _log.error("The database is unavailable: %s", cause_of(error))
        return _problem(503, "unavailable", "the database is unavailable or full; try again"), {"Retry-After": "2"}
    if isinstance(error, OSError) and error.errno in _NO_ROOM:
        return _problem(503, "unavailable", "the service's disk is full; try again"), {"Retry-After": "2"}
    return _problem(500, "internal", "the service failed; its log has the cause"), {}


def respond(_request: Request, error: Exception) -> Response:
    problem, headers = problem_of(error)
    return Response(problem.model_dump_json(exclude_none=True), problem.status, headers, MEDIA_TYPE)


def _problem(status: int, kind: str, detail: str) -> Problem:
    title = HTTPStatus(status).phrase
    return Problem(type=f"urn:paceline:problem:{kind}", title=title, status=status, detail=detail, errors=[])
