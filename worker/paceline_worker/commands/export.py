"""`paceline export`."""

import sys
from pathlib import Path

import click

from paceline.errors import PacelineError
from paceline_worker.commands.options.sending import service_options
from paceline_worker.display.terminal import note
from paceline_worker.service import exports
from paceline_worker.settings import FileSettings, required_service


@click.command("export")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="The file to write. Default: stdout.")
@service_options
def command(out: Path | None, url: str | None, project: str | None, token: str | None) -> None:
    """Write a whole project, samples and triage included, to a file that `paceline import` restores.

    It needs a token with the admin scope.
    """
    service = required_service(FileSettings.find(), url, project, token)
    if out:
        exports.save(service, out)
        note(f"Exported {service.project} to {out}.")
    elif sys.stdout.isatty():
        raise PacelineError("an export is compressed: give --out FILE, or redirect it to a file")
    else:
        exports.download(service, sys.stdout.buffer)
