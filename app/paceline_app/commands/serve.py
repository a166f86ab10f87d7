"""`paceline serve`."""

import click

from paceline_app.commands.database import db_option
from paceline_app.server.process import serve
from paceline_app.settings import load_settings


@click.command("serve")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 picks a free one.")
@click.option("--root-path", metavar="/PREFIX", help="The proxy's path prefix. Default: that of PACELINE_PUBLIC_URL.")
@db_option
def command(host: str, port: int, root_path: str | None, db: str | None) -> None:
    """Migrate the database, then serve the API and the pages."""
    settings = load_settings(db=db, root_path=root_path)
    serve(settings, host, port)
