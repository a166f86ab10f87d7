"""The public keys of the OIDC issuers that vouch for CI jobs."""

import functools
import threading

import httpx2
from cachetools import TTLCache
from joserfc.errors import JoseError
from joserfc.jwk import KeySet

from paceline.http import client_for
from paceline_app.clock import Clock
from paceline_app.errors import ServiceUnavailableError

_FRESH_SECONDS = 3600
_SECONDS_BETWEEN_FETCHES = 60


class IssuerKeys:
    """One issuer's keys. It is asked at most once a minute, however many tokens come, and holds up no other issuer."""

    def __init__(self, issuer: str, clock: Clock) -> None:
        def timer() -> float:
            return clock().timestamp()

        self._issuer = issuer
        self._lock = threading.Lock()
        self._fresh = TTLCache[str, KeySet](1, _FRESH_SECONDS, timer)
        self._asked_lately = TTLCache[str, bool](1, _SECONDS_BETWEEN_FETCHES, timer)
        self._last: KeySet | None = None  # These serve during an outage, however old.

    def get(self, *, refresh: bool = False) -> KeySet:
        """The keys. `refresh` is for a token that names one that we lack."""
        with self._lock:
            is_wanted = refresh or self._issuer not in self._fresh
            if is_wanted and self._issuer not in self._asked_lately:
                if keys := fetch_keys(self._issuer):
                    self._fresh[self._issuer] = self._last = keys
                self._asked_lately[self._issuer] = True
            if not self._last:
                raise ServiceUnavailableError("the OIDC issuer's keys cannot be fetched; try again")
            return self._last


@functools.cache  # Only the operator names issuers, so there are few.
def keys_of(issuer: str, clock: Clock) -> IssuerKeys:
    return IssuerKeys(issuer, clock)


def fetch_keys(issuer: str) -> KeySet | None:
    """Ask an issuer for its keys. None when it does not give them."""
    try:
        with client_for(issuer, 10) as client:
            discovery = client.get(f"{issuer}/.well-known/openid-configuration").raise_for_status().json()
            return KeySet.import_key_set(client.get(discovery["jwks_uri"]).raise_for_status().json())
    except (httpx2.HTTPError, JoseError, ValueError, LookupError, TypeError):
        return None
