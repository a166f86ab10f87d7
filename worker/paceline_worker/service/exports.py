"""Fetching a project's export, and sending one back."""

import zlib
from pathlib import Path
from typing import IO

from paceline.errors import PacelineError
from paceline.files import drafting, is_gzip
from paceline.text import plural
from paceline_worker.service.client import Client, RefusedError
from paceline_worker.settings import Endpoint

_PATIENCE = 6 * 3600  # The service answers only once years of runs are stored.


def download(service: Endpoint, file: IO[bytes]) -> None:
    with Client(service) as client:
        client.download("/export", file)


def save(service: Endpoint, path: Path) -> None:
    """An earlier export at `path` stays until the new one is whole."""
    with drafting(path) as draft, draft.open("wb") as file:
        download(service, file)


def is_export(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(4096)
    try:
        text = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(start, 4096) if is_gzip(start) else start
    except zlib.error:
        return False
    return b'"paceline-export"' in text[:100]


def restore(service: Endpoint, path: Path) -> str:
    """Restore an export into the project, and say what it held."""
    with Client(service, timeout=_PATIENCE) as client, path.open("rb") as file:
        client.get("/tokens", limit=1)  # A token without the admin scope fails here, before a long upload.
        try:
            restored = client.post_file("/restore", file)
        except RefusedError as error:
            raise PacelineError(f"{path} was not restored: {error}") from None
    return ", ".join(plural(restored[f"{noun}s"], noun) for noun in ("run", "result", "event"))
