"""Reading requests' bodies within their limits, which also hold after gzip.

server/body_limit.py holds every route to a small body. One that takes more asks for it through this module, once it
knows who is sending.
"""

import asyncio
import contextlib
import gzip
import io
import os
import re
import tempfile
import zlib
from collections.abc import AsyncIterator
from typing import IO, Annotated, NamedTuple

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool

from paceline.files import is_gzip
from paceline_app import memory
from paceline_app.api.parsing import parse_json
from paceline_app.errors import InvalidError, TooLargeError
from paceline_app.service import ServiceDep


class SizeLimit(NamedTuple):
    most_bytes: int
    advice: str = ""

    def check(self, size: int) -> None:
        if size > self.most_bytes:
            raise TooLargeError.at("body", f"larger than the limit of {self.most_bytes:,} bytes{self.advice}")


_SMALL = SizeLimit(2**20)
_SMALL_STRUCTURES = 20_000
HAS_OWN_LIMIT = "paceline.has_own_limit"
_IN_MEMORY = 2**17  # More of a body than this waits on disk.
_LARGE = 2**19
_JSON_START = re.compile(rb"\s*[\[{]")

_large_turn = asyncio.Semaphore(1)  # Parsed, a body takes several times its size, so large ones go one at a time.


async def small_body(request: Request) -> bytes:
    async with received(request, _SMALL) as file:
        if _is_declared_gzip(request):
            _gunzip(file, plain := io.BytesIO(), _SMALL)
            body = plain.getvalue()
        else:
            body = file.read()
    if _JSON_START.match(body):
        parse_json(body, _SMALL_STRUCTURES)  # Only for its limits: the framework parses the body again.
    return body


@contextlib.asynccontextmanager
async def received(request: Request, limit: SizeLimit) -> AsyncIterator[IO[bytes]]:
    """The body as it was sent, in a temporary file."""
    declared = request.headers.get("content-length", "")
    limit.check(int(declared) if declared.isdecimal() else 0)
    request.scope[HAS_OWN_LIMIT] = True
    with tempfile.SpooledTemporaryFile(_IN_MEMORY) as file:
        async for chunk in request.stream():
            limit.check(file.tell() + len(chunk))
            file.write(chunk)
        file.seek(0)
        yield file


async def _upload(request: Request, service: ServiceDep) -> AsyncIterator[IO[bytes]]:
    limit = SizeLimit(service.settings.max_body_bytes, " (PACELINE_MAX_BODY_BYTES); send the run as shards")
    async with contextlib.AsyncExitStack() as stack:
        file = await stack.enter_async_context(received(request, limit))
        if _is_declared_gzip(request):
            file = await _unpacked(file, limit, stack)
        if _starts_as_gzip(file):  # A compressed file, sent as it is.
            file = await _unpacked(file, limit, stack)
        if _starts_as_gzip(file):
            raise InvalidError.at("body", "it is compressed more than once")
        if file.seek(0, os.SEEK_END) > _LARGE:
            await stack.enter_async_context(_large_turn)
            stack.callback(memory.give_back)
        file.seek(0)
        yield file


async def _unpacked(file: IO[bytes], limit: SizeLimit, stack: contextlib.AsyncExitStack) -> IO[bytes]:
    plain = stack.enter_context(tempfile.SpooledTemporaryFile(_IN_MEMORY))  # noqa: SIM115
    await run_in_threadpool(_gunzip, file, plain, limit)
    return plain


def _is_declared_gzip(request: Request) -> bool:
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding not in ("identity", "gzip"):
        raise InvalidError.at("Content-Encoding", f"{encoding} is not supported; use gzip or none")
    return encoding == "gzip"


def _starts_as_gzip(file: IO[bytes]) -> bool:
    file.seek(0)
    return is_gzip(file.read(2))


def _gunzip(packed: IO[bytes], plain: IO[bytes], limit: SizeLimit) -> None:
    packed.seek(0)
    try:
        with gzip.GzipFile(fileobj=packed, mode="rb") as source:
            while chunk := source.read(_IN_MEMORY):
                limit.check(plain.tell() + len(chunk))
                plain.write(chunk)
    except EOFError:
        raise InvalidError.at("body", "the gzip stream is cut off") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise InvalidError.at("body", f"not valid gzip ({error})") from None


# Name it after the parameter that checks access, so that nothing large is read from a stranger.
Upload = Annotated[IO[bytes], Depends(_upload)]
