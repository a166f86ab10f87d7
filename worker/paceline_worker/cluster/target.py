"""The cluster that the command line names. Importing this does not import Ray."""

import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from paceline.errors import PacelineError

_REACH_TIMEOUT = 5.0


@dataclass(frozen=True)
class RayTarget:
    address: str
    by_gpu: bool = False  # A task holds one GPU, and not a whole node.
    labels: Mapping[str, str] = field(default_factory=dict)
    tokens: Sequence[str] = field(default=(), repr=False)  # Must not reach the cluster.


def check_reachable(address: str) -> None:
    """Refuse an address where nothing answers. Ray would try for minutes, or take it as an order to start a cluster."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname, parts.port
        plain = parts.scheme in ("", "ray") and address.endswith(parts.netloc) and "@" not in address
    except ValueError:
        host, port, plain = None, None, False
    if not (host and port and plain):
        raise PacelineError("--ray takes the head node's address, such as 10.0.0.5:6379 or ray://10.0.0.5:10001")
    try:
        socket.create_connection((host, port), _REACH_TIMEOUT).close()
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise PacelineError(f"no Ray cluster answers at {address} ({cause}): check the address, or start it") from None
