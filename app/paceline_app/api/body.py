"""Reading a request's body within the limit, which also holds after gzip."""

import zlib
from typing import Annotated

from fastapi import Depends, Request

from paceline_app.refusals import InvalidError, TooLargeError
from paceline_app.service import Served


async def read_body(request: Request, service: Served) -> bytes:
    limit = service.settings.max_body_bytes
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > limit:
        raise _too_large(limit)
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise _too_large(limit)
    match request.headers.get("content-encoding", "identity").lower():
        case "identity":
            return bytes(body)
        case "gzip":
            return _gunzip(body, limit)
        case other:
            raise InvalidError.at("Content-Encoding", f"{other} is not supported; use gzip or none")


def _gunzip(body: bytearray, limit: int) -> bytes:
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 16)
    try:
        plain = inflater.decompress(body, limit + 1)
    except zlib.error as error:
        raise InvalidError.at("body", f"not valid gzip ({error})") from error
    if len(plain) > limit:
        raise _too_large(limit)
    if not inflater.eof or inflater.unused_data:
        raise InvalidError.at("body", "the gzip stream is cut off, or something follows it")
    return plain


def _too_large(limit: int) -> TooLargeError:
    message = f"larger than the limit of {limit:,} bytes (PACELINE_MAX_BODY_BYTES); send the run as shards"
    return TooLargeError.at("body", message)


Body = Annotated[bytes, Depends(read_body)]
