"""The stylesheet and the scripts, at addresses that change with their contents, so that browsers keep them."""

import functools
import gzip
import hashlib
from importlib import metadata
from pathlib import Path

from fastapi import APIRouter, Request, Response

from paceline_app.errors import NotFoundError
from paceline_report import assets as shared

router = APIRouter()

_PLOTLY = "plotly.min.js"
_FOLDERS = shared.FOLDER, Path(__file__).parent / "static"
_FILES = {file.name: file for folder in _FOLDERS for file in folder.iterdir()} | {
    _PLOTLY: Path(str(metadata.distribution("plotly").locate_file(f"plotly/package_data/{_PLOTLY}")))
}
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


@functools.cache
def version_of(name: str) -> str:
    return hashlib.sha256(_FILES[name].read_bytes()).hexdigest()[:10]


@functools.cache
def _compressed(name: str) -> bytes:
    return gzip.compress(_FILES[name].read_bytes(), 6)


@router.get("/static/{version}/{name}")
def get_asset(request: Request, version: str, name: str) -> Response:
    if name not in _FILES:
        raise NotFoundError("there is no such file")
    # During an upgrade, a page of one release may ask a replica of another.
    caching = "public, max-age=31536000, immutable" if version == version_of(name) else "no-store"
    headers = {"Cache-Control": caching, "Vary": "Accept-Encoding", "X-Content-Type-Options": "nosniff"}
    media_type = _MEDIA_TYPES[_FILES[name].suffix]
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(_compressed(name), headers=headers | {"Content-Encoding": "gzip"}, media_type=media_type)
    return Response(_FILES[name].read_bytes(), headers=headers, media_type=media_type)
