"""A bound on a request's address and headers, which uvicorn's fast parser would collect without end."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_MOST_BYTES = 2**17


class BoundedHeaders(HttpToolsProtocol):
    _header_bytes: int | None = None  # None outside a request's headers.

    def on_message_begin(self) -> None:
        self._header_bytes = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._header_bytes = None
        super().on_headers_complete()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._header_bytes is not None:
            self._header_bytes += len(data)
            if self._header_bytes > _MOST_BYTES and not self.transport.is_closing():
                self.send_400_response(f"The headers are larger than the limit of {_MOST_BYTES:,} bytes.")
