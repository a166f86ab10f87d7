"""The way to the sign-in page and back. `next` is a path as the browser sees it, with the service's prefix."""

import re
from urllib.parse import unquote, urlsplit

from fastapi import Request

from paceline_app.web.urls import Urls

# Browsers read `//host` and `/\host` as another site, and drop tabs and line breaks before they look.
_LOCAL_PATH = re.compile(r"/(?!/)[^\\\x00-\x20\x7f]*")
_LONGEST = 2500  # With the rest of a pending sign-in, this still fits in a cookie.


def safe_next(request: Request, wanted: str) -> str:
    """`wanted` if it is a page of this service, else the list of projects."""
    home = Urls(request).site("/")
    if len(wanted) > _LONGEST or not wanted.startswith(home) or not _LOCAL_PATH.fullmatch(wanted):
        return home
    return home if ".." in unquote(urlsplit(wanted).path).split("/") else wanted


def project_in(request: Request, wanted: str) -> str | None:
    """The name of the project that `wanted` would be a page of, whether or not there is one."""
    found = re.match(r"p/([\w.-]{1,100})(?:[/?]|$)", wanted.removeprefix(Urls(request).site("/")), re.ASCII)
    return found[1] if found else None


def signin_url(request: Request) -> str:
    """The sign-in page, leading back to this page; after a form, to the page that it was on."""
    url = Urls(request)
    if request.method in ("GET", "HEAD"):
        back = f"{url.site(url.path)}?{request.url.query}".removesuffix("?")
    else:
        back = re.sub(r"^https?://[^/]*", "", request.headers.get("referer", ""))
    return url.site("/signin", next=safe_next(request, "" if back.startswith(url.site("/signin")) else back))
