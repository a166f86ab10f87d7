"""The process of `paceline serve`: its socket, its signals and its orderly shutdown."""

import gc
import logging
import signal
import socket
import time
from types import FrameType

import uvicorn
from fastapi import FastAPI
from threadpoolctl import threadpool_limits

from paceline.errors import PacelineError
from paceline_app.server.application import create_app
from paceline_app.server.header_limits import BoundedHeaders
from paceline_app.service import Service
from paceline_app.settings import Settings
from paceline_app.store.migrate import open_database
from paceline_app.telemetry import logs

_GRACE_SECONDS = 20
_KEEP_ALIVE_SECONDS = 75  # Longer than proxies keep an idle connection, so that they never reuse one as it closes.
_log = logging.getLogger(__name__)


def serve(settings: Settings, host: str, port: int) -> None:
    """Migrate the database, then serve until a signal says to stop."""
    logs.configure(settings)
    # The matrices are small and requests already run side by side: BLAS's own threads only spin and wait.
    threadpool_limits(1)
    service = Service(settings, open_database(settings.db))
    try:
        listener = _listen(host, port)
        address = f"[{host}]" if ":" in host else host
        _log.info("Serving at http://%s:%d from %s", address, listener.getsockname()[1], service.database)
        # Uvicorn raises the signal again once it has shut down.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        server = _DrainingServer(create_app(service), service)
        gc.freeze()  # Otherwise full collections walk every module and route, a seventh of the time of uploads.
        server.run([listener])
    except KeyboardInterrupt:
        _log.info("Stopped")
    finally:
        service.database.close()


class _DrainingServer(uvicorn.Server):
    """Uvicorn with a drain: told to stop, it turns unready, and serves on until a load balancer can have noticed."""

    def __init__(self, app: FastAPI, service: Service) -> None:
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            http=BoundedHeaders,
            ws="none",
            forwarded_allow_ips=service.settings.trusted_proxies,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        super().__init__(config)
        self._state = app.state
        self._drain_seconds = service.settings.drain_seconds
        self._stop_at: float | None = None

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._state.is_stopping = True
        if sig == signal.SIGTERM and self._drain_seconds and self._stop_at is None:
            self._stop_at = time.monotonic() + self._drain_seconds
        else:
            super().handle_exit(sig, frame)

    async def on_tick(self, counter: int) -> bool:
        if self._stop_at is not None and time.monotonic() >= self._stop_at:
            super().handle_exit(signal.SIGTERM, None)
        return await super().on_tick(counter)


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise PacelineError(f"cannot listen on {host}, port {port}: {error.strerror}") from error
    # Connections inherit this. Without it, a reply's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
