"""`paceline backup`."""

from pathlib import Path

import click

from paceline_app.commands.database import db_option
from paceline_app.maintenance import backup
from paceline_app.settings import load_settings


@click.command("backup")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--restore", is_flag=True, help="Fill a new database from FILE instead.")
@db_option
def command(file: Path, restore: bool, db: str | None) -> None:
    """Copy the whole database to FILE, as of one moment, while the service goes on.

    FILE is a SQLite database whichever engine it came from, and can be restored to either.
    """
    url = load_settings(db=db).db
    if restore:
        backup.restore(file, url)
        click.echo(f"Restored {file}.", err=True)
    else:
        backup.back_up(url, file)
        click.echo(f"Wrote {file} ({file.stat().st_size:,} bytes).", err=True)
