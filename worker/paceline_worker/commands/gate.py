"""`paceline gate`."""

import click

from paceline.comparison import gate_exit_code
from paceline_worker.commands.options.sending import (
    comparison_options,
    pull_option,
    service_options,
    strict_option,
    timeout_option,
)
from paceline_worker.display.terminal import print_comparison
from paceline_worker.origin.ci import current_job
from paceline_worker.service.gate import await_verdict
from paceline_worker.settings import FileSettings, required_service


@click.command("gate")
@pull_option
@click.option("--head", metavar="SHA", help="The head to judge. Default: from CI, else the newest.")
@timeout_option
@strict_option
@comparison_options
@service_options
@click.pass_context
def command(
    ctx: click.Context,
    pull: int | None,
    head: str | None,
    timeout: float,
    strict: bool,
    as_json: bool,
    every_row: bool,
    url: str | None,
    project: str | None,
    token: str | None,
) -> None:
    """Wait until a pull request's comparison is no longer pending, and print it.

    Exits with 1 on a regression or a new failure, and with 2 when there is no verdict at the deadline.
    """
    service = required_service(FileSettings.find(), url, project, token)
    # In CI the newest head may still be the previous push, whose verdict says nothing about this one.
    if (job := current_job()) and job.pull and pull in (None, job.pull.number):
        pull, head = job.pull.number, head or job.pull.head
    if pull is None:
        raise click.UsageError("Which pull request? Give --pull N.")
    comparison = await_verdict(service, pull, head, timeout)
    print_comparison(comparison, as_json=as_json, every_row=every_row)
    ctx.exit(gate_exit_code(comparison.status, strict))
