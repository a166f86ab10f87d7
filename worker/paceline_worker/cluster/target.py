"""The cluster that the command line names."""

import functools
import importlib.util
import os
import socket
import sys
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import click

from paceline.errors import PacelineError
from paceline_worker.commands.options import Callback
from paceline_worker.service.options import UploadOptions

if TYPE_CHECKING:
    from paceline_worker.cluster.connection import Cluster

_REACH_TIMEOUT = 5.0
_SHORTEST_TOKEN = 16  # A shorter one is a placeholder, which any file might hold by chance.
_RAY_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # Under `uv run`, Ray would upload the working folder, secrets and all.
}


@dataclass(frozen=True)
class Target:
    address: str
    by_gpu: bool = False  # A task holds one GPU, and not a whole node.
    labels: Mapping[str, str] = field(default_factory=dict)
    tokens: Sequence[str] = field(default=(), repr=False)  # Must not reach the cluster.

    def connect(self) -> AbstractContextManager["Cluster"]:
        os.environ.update(_RAY_SETTINGS)  # Ray reads these as it is imported.
        from paceline_worker.cluster.connection import connect

        return connect(self)


def ray_options(callback: Callback) -> Callback:
    """Add the `--ray` flags below `upload_options`. The command receives them as `cluster`, a `Target` or None."""

    @click.option(
        "--ray", "address", metavar="ADDRESS", help="Measure on this Ray cluster: HOST:PORT or ray://HOST:PORT."
    )
    @click.option("--ray-gpu", is_flag=True, help="Give each task one GPU of a node, and not the whole node.")
    @click.option(
        "--ray-label",
        metavar="KEY=VALUE",
        multiple=True,
        callback=_parse_labels,
        help="Use only the nodes with this Ray label. May be repeated.",
    )
    @functools.wraps(callback)
    def with_ray(*args: Any, address: str | None, ray_gpu: bool, ray_label: dict[str, str], **kwargs: Any) -> Any:
        if address is None:
            if ray_gpu or ray_label:
                raise PacelineError("--ray-gpu and --ray-label need a cluster: give --ray ADDRESS")
            return callback(*args, cluster=None, **kwargs)
        if kwargs.get("shard"):
            raise PacelineError("--ray already shares the benchmarks out, and makes one run of them: drop --shard")
        if any(word.partition("=")[0] == "--token" for word in sys.argv):
            raise PacelineError("Ray shows this command line to the cluster: set PACELINE_TOKEN in place of --token")
        if not importlib.util.find_spec("ray"):
            raise PacelineError("--ray needs Ray: install Paceline with its `ray` extra")
        _check_reachable(address := address.strip())
        return callback(*args, cluster=Target(address, ray_gpu, ray_label, _tokens(kwargs["upload"])), **kwargs)

    return with_ray


def _parse_labels(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for text in texts:
        key, _, value = (part.strip() for part in text.partition("="))
        if not (key and value):
            raise click.BadParameter(f"{text!r} must look like ray.io/accelerator-type=H100")
        if labels.setdefault(key, value) != value:
            raise click.BadParameter(f"a node has only one value for {key}")
    return labels


def _tokens(upload: UploadOptions) -> list[str]:
    known = (os.environ.get("PACELINE_TOKEN"), upload.settings.token)
    return [token.strip() for token in known if token and len(token.strip()) >= _SHORTEST_TOKEN]


def _check_reachable(address: str) -> None:
    """Ray itself would try for minutes, and takes some words as an order to start a cluster."""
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
