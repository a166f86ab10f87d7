"""`paceline convert`."""

import click

from paceline.formats import ReadOptions
from paceline_worker.commands.options.reading import reading_options
from paceline_worker.results.files import read_file


@click.command("convert")
@click.argument("file")
@reading_options
def command(file: str, reading: ReadOptions) -> None:
    """Print FILE, in any known format, as a Paceline result file. FILE may be `-`, for stdin."""
    # As bytes: JSON is UTF-8, whatever the terminal's encoding is.
    click.echo(read_file(file, reading).file.to_json(indent=2).encode())
