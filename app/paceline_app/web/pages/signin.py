"""Signing in and out."""

from typing import Annotated

from fastapi import APIRouter, Depends, Form, Query, Request, Response
from fastapi.responses import RedirectResponse

from paceline_app.auth import access, cookies, providers
from paceline_app.auth.cookies import Pending
from paceline_app.auth.providers import Provider
from paceline_app.errors import ForbiddenError, NotFoundError, RequestError
from paceline_app.service import Service, ServiceDep
from paceline_app.store import projects, tokens
from paceline_app.web import forms
from paceline_app.web.rendering import render
from paceline_app.web.signin_urls import project_in, safe_next
from paceline_app.web.urls import Urls

router = APIRouter()

_SAME_SITE = [Depends(access.refuse_cross_site)]
_Next = Annotated[str, Query(alias="next")]


@router.get("/signin")
def signin_page(request: Request, service: ServiceDep, wanted: _Next = "") -> Response:
    return _page(request, service, wanted)


@router.post("/signin", dependencies=_SAME_SITE)
def sign_in_with_token(
    request: Request,
    service: ServiceDep,
    secret: Annotated[str, Form(alias="token")] = "",
    wanted: Annotated[str, Form(alias="next")] = "",
) -> Response:
    with service.database.read() as connection:
        token = tokens.find(connection, secret.strip())
    if not token:
        return _page(
            request, service, wanted, ForbiddenError.at("token", "the token is not known here, or was revoked")
        )
    if not access.role_of(token):
        reason = f"signing in needs the scope read or admin; the token has {', '.join(token.scopes)}"
        return _page(request, service, wanted, ForbiddenError.at("token", reason))
    response = RedirectResponse(safe_next(request, wanted), 303)
    cookies.begin_session(request, response, token)
    return response


@router.post("/signout", dependencies=_SAME_SITE)
def sign_out(request: Request) -> Response:
    response = forms.done(request, "Signed out", Urls(request).site("/"))
    cookies.end_session(request, response)
    return response


# A link, since the pages' Content-Security-Policy lets no form lead to another site.
@router.get("/signin/{provider}")
def leave_for_provider(request: Request, service: ServiceDep, provider: str, wanted: _Next = "") -> Response:
    chosen = _provider(service, provider)
    if access.is_cross_site(request):  # A provider may approve without asking, so the click has to be on our page.
        return _page(request, service, wanted)
    try:
        url, attempt = chosen.begin(_callback(request, service, provider))
    except RequestError as error:
        return _page(request, service, wanted, error)
    response = RedirectResponse(url, 303)
    pending = Pending(**attempt.model_dump(), provider=provider, next=safe_next(request, wanted))
    pending.leave(request, response)
    return response


@router.get("/signin/{provider}/callback")
def return_from_provider(
    request: Request, service: ServiceDep, provider: str, state: str = "", code: str = "", error: str = ""
) -> Response:
    chosen = _provider(service, provider)
    pending = Pending.recall(request)
    if not pending or (pending.provider, pending.state) != (provider, state):
        return _page(request, service, "", RequestError("this sign-in has expired, or began elsewhere; try again"))
    try:
        if not code:
            raise ForbiddenError(f"{chosen.name} did not sign you in ({error[:100] or 'no reason given'})")
        person = chosen.finish(_callback(request, service, provider), pending, code)
    except RequestError as refusal:
        response = _page(request, service, pending.next, refusal)
    else:
        response = RedirectResponse(safe_next(request, pending.next), 303)
        cookies.begin_session(request, response, person)
    Pending.forget(request, response)
    return response


def _provider(service: Service, key: str) -> Provider:
    if provider := providers.configured(service.settings).get(key):
        return provider
    raise NotFoundError("that way of signing in is not set up here")


def _callback(request: Request, service: Service, key: str) -> str:
    return f"{(service.settings.public_url or str(request.base_url)).rstrip('/')}/signin/{key}/callback"


def _page(request: Request, service: Service, wanted: str, refusal: RequestError | None = None) -> Response:
    visitor = access.visitor_of(request)
    with service.database.read() as connection:
        held = [
            (each.name, visitor.grants[each.id]) for each in projects.every(connection) if each.id in visitor.grants
        ]
    return render(
        request,
        "signin.html",
        status=refusal.status if refusal else 200,
        providers={key: provider.name for key, provider in providers.configured(service.settings).items()},
        next=safe_next(request, wanted),
        session=visitor.session,
        held=held,
        wanted_project=project_in(request, wanted),
        refusal=refusal,
    )
