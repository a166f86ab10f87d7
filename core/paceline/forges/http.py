"""Requests to a forge. Nothing is repeated here: only the caller knows whether a write is safe to send again."""

import contextlib
import json
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import httpx2
from cachetools import LRUCache

from paceline.errors import PacelineError
from paceline.http import client_for, retry_after
from paceline.retries import TransientError
from paceline.secrets import redact

_PAGE_SIZE = 100
_MOST_PAGES = 100
_CACHE_BYTES = 8 * 2**20
_HEADER_BYTES = 2000  # Roughly. Without them, empty lists would be cached without bound.
_SECONDARY_WAIT = 60.0
_LONGEST_WAIT = 3600.0


class ForgeError(PacelineError):
    """The forge said no, and will until somebody changes something. The message holds no secret."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class ForgeUnavailableError(ForgeError, TransientError):
    """An outage or a rate limit. A write may have taken effect all the same."""

    def __init__(self, message: str, retry_after: float | None = None, *, grows: bool = False) -> None:
        super().__init__(message)
        self.retry_after = retry_after  # Seconds, when this is a rate limit.
        self.grows = grows  # The forge named no time, so the wait should double when it happens again.


@contextlib.contextmanager
def unless_absent() -> Iterator[None]:
    """Passes over a 404."""
    try:
        yield
    except ForgeError as error:
        if error.status != 404:
            raise


class Api:
    """One forge's REST API. Threads may share it."""

    def __init__(
        self,
        name: str,
        url: str,
        token: Callable[[], str],
        headers: Mapping[str, str],
        timeout: float,
        size_parameter: str = "per_page",
    ):
        self.url = url.rstrip("/")
        self._name = name
        self._token, self._size_parameter = token, size_parameter
        self._http = client_for(url, timeout, base_url=url, headers={"User-Agent": "paceline", **headers})
        self._cache = LRUCache[str, httpx2.Response](_CACHE_BYTES, getsizeof=_size)
        self._cache_lock = threading.Lock()

    def get(self, path: str, **params: str | int) -> Any:
        return self._json(self._fetch(path, params))

    def pages(self, path: str, key: str | None = None, **params: str | int) -> Iterator[Any]:
        """Every item of a list, which the reply may hold under `key`."""
        for page in range(1, _MOST_PAGES + 1):
            response = self._fetch(path, params | {self._size_parameter: _PAGE_SIZE, "page": page})
            items = (self._json(response)[key] if key else self._json(response)) or []
            yield from items
            # A full page stays the same, and comes from the cache, when a further one appears.
            if len(items) < _PAGE_SIZE and "next" not in response.links:
                return

    def send(self, method: str, path: str, body: Mapping[str, object] | None = None) -> Any:
        # As ASCII, with escapes: Gitea garbles a character whose bytes straddle two of its reads.
        content = None if body is None else json.dumps(body)
        return self._json(self._request(method, path, {"Content-Type": "application/json"}, content=content))

    def _fetch(self, path: str, params: Mapping[str, str | int]) -> httpx2.Response:
        """A GET. It asks only whether the last answer still holds, which costs none of GitHub's quota."""
        key = f"{path} {params}"
        with self._cache_lock:
            cached = self._cache.get(key)
        response = self._request(
            "GET", path, {"If-None-Match": cached.headers["etag"]} if cached else {}, params=params or None
        )
        if cached and response.status_code == 304:
            return cached
        if "etag" in response.headers and _size(response) <= _CACHE_BYTES:
            with self._cache_lock:
                self._cache[key] = response
        return response

    def _request(self, method: str, path: str, headers: Mapping[str, str] = {}, **options: Any) -> httpx2.Response:
        token = self._token()
        headers = {"Authorization": f"Bearer {token}", **headers}
        try:
            # A renamed repository redirects. httpx drops the token if that leads to another host.
            response = self._http.request(method, path, headers=headers, follow_redirects=True, **options)
        except httpx2.RequestError as error:
            raise ForgeUnavailableError(
                f"{self._name} did not answer {method} {path} ({type(error).__name__})."
            ) from None
        if response.request.method != method:  # A 301 or 302 turns a write into a GET, which would seem to succeed.
            raise ForgeError(f"{self._name} redirects {method} {path}: correct its address or the repository's name.")
        if response.is_success or response.status_code == 304:
            return response
        said = " ".join(redact(_complaint(response), [token], placeholder="[token]").split())[:200]
        message = f"{self._name} answered {response.status_code} to {method} {path}" + (f": {said}" if said else "")
        raise _error(response, message.rstrip(".") + ".")

    def _json(self, response: httpx2.Response) -> Any:
        try:
            return response.json() if response.content else None
        except ValueError:
            raise ForgeError(f"The address given for {self._name}'s API does not answer with JSON.") from None


def _size(response: httpx2.Response) -> int:
    return len(response.content) + _HEADER_BYTES


def _complaint(response: httpx2.Response) -> str:
    try:
        problem = response.json()
        return str(problem.get("message") or problem.get("error_description") or problem.get("error") or "")
    except (ValueError, AttributeError):
        return ""


def _error(response: httpx2.Response, message: str) -> ForgeError:
    status, headers = response.status_code, response.headers
    if status in (403, 429):
        if (seconds := retry_after(response, _LONGEST_WAIT)) is not None:
            return ForgeUnavailableError(message, seconds)
        if headers.get("x-ratelimit-remaining") == "0" and (reset := headers.get("x-ratelimit-reset", "")).isdecimal():
            return ForgeUnavailableError(message, min(max(int(reset) - time.time(), 1), _LONGEST_WAIT))
        if status == 429 or "secondary rate limit" in message.lower():
            return ForgeUnavailableError(message, _SECONDARY_WAIT, grows=True)
    if status >= 500 or status in (408, 409):
        return ForgeUnavailableError(message)
    if status == 401:
        message += " The credentials are wrong or have expired."
    elif status == 403 and (needed := headers.get("x-accepted-github-permissions")):
        message += f" It needs the permission {needed}."
    elif status == 404:
        message += " Either that does not exist, or the credentials may not see it."
    return ForgeError(message, status)
