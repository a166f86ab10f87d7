import logging
import socket

import click
import uvicorn

from paceline.errors import PacelineError
from paceline_app.application import create_app
from paceline_app.commands.database import db_option
from paceline_app.service import Service
from paceline_app.settings import load_settings
from paceline_app.store.migrate import open_database


@click.command("serve")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 picks a free one.")
@db_option
def command(host: str, port: int, db: str | None) -> None:
    """Migrate the database, then serve the API and the pages."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    settings = load_settings(db=db)
    database = open_database(settings.db)
    listener = _listen(host, port)
    address = f"[{host}]" if ":" in host else host
    logging.info("Serving %s at http://%s:%d", database, address, listener.getsockname()[1])
    config = uvicorn.Config(create_app(Service(settings, database)), log_config=None, timeout_graceful_shutdown=20)
    try:
        uvicorn.Server(config).run([listener])
    except KeyboardInterrupt:  # Uvicorn raises it again once it has shut down.
        logging.info("Stopped")
    finally:
        database.close()


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise PacelineError(f"cannot listen on {host}, port {port}: {error.strerror}") from error
    # Connections inherit this. Without it, a reply's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
