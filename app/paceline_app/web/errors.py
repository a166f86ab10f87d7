"""Errors as pages for people, and as problem documents for programs."""

from collections.abc import Iterable

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import Message

from paceline_app.api import problems
from paceline_app.auth.access import admitted
from paceline_app.errors import ConflictError, InvalidError, NotFoundError, RequestError, SignInNeededError
from paceline_app.web import forms
from paceline_app.web.refusals import Refusal
from paceline_app.web.rendering import render
from paceline_app.web.signin_urls import signin_url
from paceline_app.web.urls import Urls

_MISTAKES = (InvalidError, ConflictError, NotFoundError)


async def respond(request: Request, error: Exception) -> Response:
    if not is_for_a_page(request):
        return problems.respond(request, error)
    error = problems.as_refusal(error)
    if isinstance(error, SignInNeededError):
        return RedirectResponse(signin_url(request), 303)
    # A refused form leaves its own address in the browser's bar, from where it may be opened.
    if isinstance(error, HTTPException) and (error.status_code, request.method) == (405, "GET"):
        return RedirectResponse(next(forms.pages_of(request), Urls(request).site("/")), 303)
    is_first_refusal = admitted(request) and not Refusal.of(request)
    if isinstance(error, _MISTAKES) and is_first_refusal and (page := await _page_again(request, error)):
        return page
    return await run_in_threadpool(_error_page, request, error)


def is_for_a_page(request: Request) -> bool:
    path = Urls(request).path
    if path.startswith(("/api/", "/healthz")) or request.query_params.get("format") == "json":
        return False
    return path.startswith("/p/") or "text/html" in request.headers.get("accept", "")


async def _page_again(request: Request, error: RequestError) -> Response | None:
    """The page that a form was on, or the one that was asked for without the parameters that are wrong."""
    refusal = Refusal(error, forms.typed_in(request))
    addresses: Iterable[str] = forms.pages_of(request)
    if request.method == "POST":
        refusal.form = refusal.typed.get("_form", f"/{Urls(request).path.split('/', 3)[-1]} ")
    else:
        wrong = {problem.field: None for problem in refusal.problems if problem.field in refusal.typed}
        addresses = [Urls(request).here(**wrong)] if wrong else []
    for address in addresses:
        if page := await _opened(request, address, refusal):
            return page
    return None


async def _opened(request: Request, address: str, refusal: Refusal) -> Response | None:
    """Let the route of `address` answer, with its own check of access. None unless that gives a page."""
    messages: list[Message] = []

    async def send(message: Message) -> None:
        messages.append(message)

    scope = forms.scope_of_get(request, address)
    await request.app.router({**scope, "state": {"refusal": refusal}}, request.receive, send)
    start, *body = messages
    headers = Headers(raw=start["headers"])
    if start["status"] != 200 or not headers.get("content-type", "").startswith("text/html"):
        return None
    return Response(b"".join(part["body"] for part in body), refusal.error.status, headers)


def _error_page(request: Request, error: Exception) -> Response:
    problem, headers = problems.problem_of(error)
    refusal = Refusal(
        error if isinstance(error, RequestError) else RequestError(problem.detail), forms.typed_in(request)
    )
    return render(
        request, "error.html", admitted(request), status=problem.status, headers=headers, problem=problem, cause=refusal
    )
