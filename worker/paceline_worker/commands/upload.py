"""`paceline upload`."""

import click

from paceline.errors import PacelineError
from paceline.formats import ReadOptions
from paceline.wire import ResultFile, Shard
from paceline_worker.commands.options.reading import reading_options
from paceline_worker.commands.options.sending import parse_shard, upload_options
from paceline_worker.origin.ci import current_job
from paceline_worker.origin.describe import describe
from paceline_worker.origin.fetching import fetch_history, fetch_target
from paceline_worker.results.files import read_files
from paceline_worker.service.deliver import as_runs, deliver
from paceline_worker.service.options import UploadOptions
from paceline_worker.settings import how_to_set


@click.command("upload")
@click.argument("files", nargs=-1, metavar="[FILE]...")
@upload_options
@click.option("--shard", metavar="I/N", callback=parse_shard, help="These results are shard I of N.")
@click.option("--fetch", is_flag=True, help="First deepen a shallow clone, so that the service can find the baseline.")
@reading_options
@click.pass_context
def command(
    ctx: click.Context,
    files: tuple[str, ...],
    upload: UploadOptions,
    shard: Shard | None,
    fetch: bool,
    reading: ReadOptions,
) -> None:
    """Post each FILE, in any known format, as a run, and print the run's address.

    Git and CI variables fill in what neither the flags nor the file give. With no FILE, send the runs that wait in
    the spool. With --no-upload, print the runs instead of posting them, one to a line.
    """
    if not upload.service and not upload.no_upload:
        raise PacelineError(f"there is no service to upload to: give {how_to_set('url')}")
    if upload.gate and not files:
        raise click.UsageError("--gate needs a FILE. To wait for runs that were uploaded before, use `paceline gate`.")
    if (job := current_job()) and job.forwards_fork:
        raise PacelineError("a fork's files could name any commit or branch: send them with `paceline forward`")
    if fetch:
        fetch_history()
        if job and job.pull:
            fetch_target(job.pull)
    described = [describe(_as_shard(each.with_testbed(), shard), upload) for each in read_files(files, reading)]
    if upload.no_upload:
        for run in as_runs(described, upload):
            click.echo(run.to_json().encode())
    ctx.exit(deliver(described, upload, keep_refused=False))


def _as_shard(file: ResultFile, shard: Shard | None) -> ResultFile:
    if shard in (None, file.shard):
        return file
    return file.model_copy(update={"shard": shard, "key": None})  # The file's key names the run that it was.
