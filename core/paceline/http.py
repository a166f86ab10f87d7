"""What every outbound HTTP request has in common, whether it goes to the service, a forge or a chat hook."""

import ipaddress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

import httpx2


def is_loopback(url: str) -> bool:
    """Whether `url` names this machine."""
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def client_for(url: str, timeout: float | httpx2.Timeout, **options: Any) -> httpx2.Client:
    """A client for requests to `url`. It follows the proxy variables, unless `url` names this machine."""
    # Naming a transport turns those variables off: a proxy cannot reach this machine's loopback.
    transport = httpx2.HTTPTransport() if is_loopback(url) else None
    return httpx2.Client(timeout=timeout, transport=transport, **options)


def retry_after(response: httpx2.Response, at_most: float = 3600.0) -> float | None:
    """The seconds that a response's `Retry-After` asks us to wait, given as a number or a date. None without one."""
    value = response.headers.get("retry-after", "").strip()
    if value.isdecimal():
        return min(float(value), at_most)
    try:
        seconds = (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
    except (ValueError, TypeError, OverflowError):
        return None
    return min(max(seconds, 0.0), at_most)
