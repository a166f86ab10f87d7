"""What every form shares. One that is taken ends in `done` or `nothing_done`; one that is not, in an exception.

`templates/forms.html` writes the forms, and `refusals.py` shows the page again after a mistake.
"""

from collections.abc import Iterator
from datetime import timedelta
from urllib.parse import unquote, urlsplit

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import ImmutableMultiDict
from starlette.routing import Match
from starlette.types import Scope

from paceline.text import printable
from paceline_app.auth.access import admitted
from paceline_app.auth.cookies import Memo
from paceline_app.web.signin_urls import safe_next
from paceline_app.web.urls import Urls

Typed = ImmutableMultiDict[str, str]

DAMAGED = "the form is damaged; load the page again"
_LONGEST_MESSAGE = 500  # In any script, this still fits in a cookie.
_SET_BY_ROUTING = ("fastapi", "route", "endpoint", "path_params", "state")


class Outcome(Memo):
    """What a form did, on its way to the page that says so once. No link can set a cookie, so none can forge it."""

    cookie = "paceline_outcome"
    lasts = timedelta(minutes=1)

    path: str
    message: str
    changed: bool
    secret: str = ""

    @classmethod
    def for_page(cls, request: Request) -> "Outcome | None":
        found = cls.recall(request)
        return found if found and found.path == request.scope["path"] else None


def done(request: Request, message: str, to: str | None = None, *, secret: str = "") -> Response:
    """Go back to the page that the form was on, or on to the address `to`, which then says `message` once."""
    return _redirect(request, to, message, changed=True, secret=secret)


def nothing_done(request: Request, reason: str, to: str | None = None) -> Response:
    """As `done`, for a form that was in order but left everything as it was."""
    return _redirect(request, to, reason, changed=False)


def _redirect(request: Request, to: str | None, message: str, *, changed: bool, secret: str = "") -> Response:
    to = to or next(pages_of(request))
    response = RedirectResponse(to, 303)
    message = printable(message, _LONGEST_MESSAGE)
    Outcome(path=unquote(urlsplit(to).path), message=message, changed=changed, secret=secret).leave(request, response)
    return response


async def keep_typed(request: Request) -> None:
    """A dependency of every page of a project."""
    if request.method == "POST":
        sent = (await request.form()).multi_items()
        request.state.typed = Typed([(name, value) for name, value in sent if isinstance(value, str)])


def typed_in(request: Request) -> Typed:
    """What a form sent, by either method."""
    return getattr(request.state, "typed", request.query_params)


def retype(request: Request, **fields: str | list[str]) -> None:
    """Before a refusal: have the page show these in place of what was sent. [] stands for a field that was not."""
    kept = [pair for pair in typed_in(request).multi_items() if pair[0] not in fields]
    listed = {name: [given] if isinstance(given, str) else given for name, given in fields.items()}
    request.state.typed = Typed([*kept, *((name, value) for name, values in listed.items() for value in values)])


def pages_of(request: Request) -> Iterator[str]:
    """The pages that a form may have been on: the one that it names, then each one above its own address."""
    access = admitted(request)
    url = Urls(request, access.project if access else None)
    named, path = safe_next(request, typed_in(request).get("_page", "")), url.path
    if access and f"{urlsplit(named).path}/".startswith(url.page("/")) and _is_page(request, named):
        yield named
    while path.count("/") >= 2:
        if _is_page(request, url.site(path)):
            yield url.site(path)
        path = path.rpartition("/")[0]


def _is_page(request: Request, address: str) -> bool:
    return any(route.matches(scope_of_get(request, address))[0] is Match.FULL for route in request.app.routes)


def scope_of_get(request: Request, address: str) -> Scope:
    """The request that the same browser would make to open `address`."""
    parts = urlsplit(address)
    return {name: value for name, value in request.scope.items() if name not in _SET_BY_ROUTING} | {
        "method": "GET",
        "path": unquote(parts.path),
        "raw_path": parts.path.encode(),
        "query_string": parts.query.encode(),
    }
