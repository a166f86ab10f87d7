"""Errors as pages for people, and as problem documents for programs."""

from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from paceline_app.api import problems
from paceline_app.errors import SignInNeededError
from paceline_app.web.rendering import render
from paceline_app.web.signin_urls import signin_url
from paceline_app.web.urls import Urls


def respond(request: Request, error: Exception) -> Response:
    if not is_for_a_page(request):
        return problems.respond(request, error)
    if isinstance(error, SignInNeededError):
        return RedirectResponse(signin_url(request), 303)
    problem, headers = problems.problem_of(error)
    return render(request, "error.html", status=problem.status, headers=headers, problem=problem)


def is_for_a_page(request: Request) -> bool:
    path = Urls(request).path
    if path.startswith(("/api/", "/healthz")) or request.query_params.get("format") == "json":
        return False
    return path.startswith("/p/") or "text/html" in request.headers.get("accept", "")
