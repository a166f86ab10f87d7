"""Signing in to the service as a GitHub Actions job, with no stored secret."""

import os
import time
from collections.abc import Generator

import httpx2

from paceline.http import client_for

_REUSE_SECONDS = 60  # These tokens last only minutes, and a gate may wait far longer.


class _JobIdentity(httpx2.Auth):
    def __init__(self, url: str, request_token: str, audience: str) -> None:
        self._url = httpx2.URL(url).copy_set_param("audience", audience)
        self._request_token = request_token
        self._token, self._renewal = "", 0.0

    def auth_flow(self, request: httpx2.Request) -> Generator[httpx2.Request, httpx2.Response, None]:
        if time.monotonic() >= self._renewal:
            self._token, self._renewal = self._fetch(), time.monotonic() + _REUSE_SECONDS
        request.headers["Authorization"] = f"Bearer {self._token}"
        yield request

    def _fetch(self) -> str:
        try:
            with client_for(str(self._url), 30) as client:
                response = client.get(self._url, headers={"Authorization": f"Bearer {self._request_token}"})
            return str(response.raise_for_status().json()["value"])
        except (httpx2.HTTPError, ValueError, KeyError) as error:
            # As a fault of the connection, it is retried, and the runs are spooled.
            raise httpx2.TransportError(f"GitHub gave the job no OIDC token ({type(error).__name__})") from None


def job_identity(service_url: str) -> httpx2.Auth | None:
    """None unless this is a job with `id-token: write`. Its tokens are good for this one service only."""
    url, token = os.environ.get("ACTIONS_ID_TOKEN_REQUEST_URL"), os.environ.get("ACTIONS_ID_TOKEN_REQUEST_TOKEN")
    return _JobIdentity(url, token, service_url) if url and token else None
