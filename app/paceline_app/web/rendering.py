"""From a template to a response, with the headers that every page carries."""

import functools
from collections.abc import Mapping
from typing import Any, get_args

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import PackageLoader

from paceline.forges.links import ForgeLinks
from paceline_app.auth.access import Access, Visitor, visitor_of
from paceline_app.store.events import EventState
from paceline_app.web.forms import Outcome
from paceline_app.web.refusals import FormState, Refusal, as_sentence
from paceline_app.web.signin_urls import signin_url
from paceline_app.web.urls import Urls
from paceline_report.environment import new_environment

_POLICY = "default-src 'self'; base-uri 'none'; object-src 'none'; frame-ancestors 'none'; form-action 'self'"
# Plotly styles its charts inline, and saves them as images through blobs.
_POLICY_WITH_PLOTLY = f"{_POLICY}; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:"

HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",  # Or Back would show a private page after sign-out, and a message a second time.
}

templates = new_environment(PackageLoader("paceline_app.web"))
templates.globals |= {"STATES": get_args(EventState)}
templates.filters["sentence"] = as_sentence
for _name in templates.list_templates():  # Otherwise each page's first visitor waits while it is compiled.
    templates.get_template(_name)


def render(
    request: Request,
    template: str,
    access: Access | None = None,
    *,
    status: int = 200,
    headers: Mapping[str, str] | None = None,
    with_plotly: bool = False,
    **context: Any,
) -> HTMLResponse:
    """A page. With `access`, it is one of that project's, under its navigation."""
    project = access.project if access else None
    outcome, refusal = Outcome.for_page(request), Refusal.of(request)
    text = templates.get_template(template).render(
        request=request,
        now=request.app.state.service.now(),
        url=Urls(request, project),
        project=project,
        on_forge=project.forge_links if project else ForgeLinks(),
        may_maintain=access and access.may_maintain,
        may_administer=access and access.may_administer,
        is_insider=access and access.is_insider,
        visitor=visitor_of(request) if status < 500 else Visitor(),  # The database may be what failed.
        signin_url=signin_url(request),
        with_plotly=with_plotly,
        form_outcome=outcome,
        form_refusal=refusal,
        form_state=functools.partial(FormState, refusal),
        **context,
    )
    policy = {"Content-Security-Policy": _POLICY_WITH_PLOTLY} if with_plotly else {}
    response = HTMLResponse(text, status, HEADERS | policy | dict(headers or {}))
    if outcome:
        Outcome.forget(request, response)
    return response
