"""`paceline ci`."""

import contextlib
import functools
import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import click

from paceline.comparison import gate_exit_code
from paceline.errors import PacelineError
from paceline.verdicts.files import compare_paired
from paceline.wire import Shard
from paceline_report.standalone import render_report
from paceline_worker.checkouts.sides import find_commit
from paceline_worker.ci.answer import answer, tell_of_failure
from paceline_worker.ci.change import find_base, measure_change
from paceline_worker.ci.request import Request
from paceline_worker.ci.trunk import measure_trunk
from paceline_worker.commands.options import measuring as options
from paceline_worker.commands.options import sending
from paceline_worker.display.terminal import note, print_comparison
from paceline_worker.git import Repository
from paceline_worker.harnesses.suites import SuiteFinder
from paceline_worker.host.processes import interrupt_on_termination
from paceline_worker.measuring.plan import Instruments, Plan
from paceline_worker.origin.ci import current_job
from paceline_worker.origin.fetching import fetch_history
from paceline_worker.results.checks import check_something_ran
from paceline_worker.results.out_files import plan_report_file, write_text
from paceline_worker.service.deliver import as_runs
from paceline_worker.service.options import UploadOptions, check_credentials
from paceline_worker.settings import FileSettings, find_service


def _interpreter(ctx: click.Context, param: click.Parameter, name: str | None) -> str:
    if not (found := shutil.which(name or sys.executable)):
        raise click.BadParameter(f"there is no program {name}")
    return str(Path(found).absolute())  # A link is not followed, for that would leave its virtual environment.


@click.command("ci")
@click.argument("suite_arguments", metavar="[SUITE]...", nargs=-1)
@sending.label_option("--base", "REV", "Compare HEAD with this; a branch gives its merge base. Default: from CI.")
@sending.pull_option
@options.harness_options
@options.patterns_option
@options.shard_option
@options.pairs_budget_option
@click.option(
    "--python", metavar="PATH", callback=_interpreter, help="The interpreter to measure in. Default: this one."
)
@options.build_option
@options.build_timeout_option
@options.no_pin_option
@options.instrument_options
@options.no_explain_option
@options.hang_timeout_option
@options.show_output_option
@sending.strict_option
@sending.comparison_options
@options.html_option
@click.option("--save", metavar="FILE", help="Also write a pull request's runs there, for `paceline forward`.")
@sending.no_post_option
@sending.service_options
@sending.testbed_option
@sending.fact_option
@sending.timeout_option
@click.pass_context
def command(
    ctx: click.Context,
    suite_arguments: tuple[str, ...],
    base: str | None,
    pull: int | None,
    harness: str | None,
    harness_args: tuple[str, ...],
    patterns: tuple[str, ...],
    shard: Shard | None,
    budget: float | None,
    python: str,
    build: str | None,
    build_timeout: float,
    no_pin: bool,
    instruments: Instruments,
    no_explain: bool,
    hang_timeout: float,
    show_output: bool,
    strict: bool,
    as_json: bool,
    every_row: bool,
    html: str | None,
    save: str | None,
    no_post: bool,
    url: str | None,
    project: str | None,
    token: str | None,
    testbed: str | None,
    facts: dict[str, str],
    timeout: float,
) -> None:
    """The whole CI step. It needs no service.

    On a pull request, in a merge queue or with --base: fetch what is lacking, measure HEAD and the base in turn by the
    base's settings, upload if a service is set, comment, and exit with 1 on a regression or a new failure. Elsewhere:
    measure HEAD and upload that, then measure it in turn with the last commit that the service has.

    SUITE is named as for `run`. Default: all that are declared, else those that `paceline init` would find.
    """
    interrupt_on_termination()
    find_commit(Path(), "HEAD")
    job, clone, settings = current_job(), Repository(), FileSettings.find()
    if job and job.forwards_fork:
        raise PacelineError("a fork's code must not run with this workflow's secrets: measure it under `pull_request`")
    if clone.is_dirty():
        note("HEAD is measured as it was committed. `paceline ab BASE .` measures the working tree.")
    plan = Plan(
        patterns=[pattern for pattern in patterns if pattern],
        shard=shard,
        instruments=instruments,
        hang_timeout=hang_timeout,
        show_output=show_output,
        pin=not no_pin,
        explains=not no_explain,
    ).awaited(budget)
    top = clone.top() or Path.cwd().resolve()
    setup = options.setup_at(top, settings, build, build_timeout)
    request = Request(top, suite_arguments, SuiteFinder({}, harness, harness_args), plan, setup, python)
    upload = UploadOptions(settings=settings, testbed=testbed, pull=pull, timeout=timeout, facts=facts)
    service_of = functools.partial(find_service, url=url, project=project, token=token)
    report_file = None if html is None else plan_report_file(html)
    if job and (url or os.environ.get("PACELINE_URL") or settings.url):
        fetch_history()
    aside = functools.partial(contextlib.redirect_stdout, sys.stderr if as_json else sys.stdout)  # JSON stands alone.

    is_pull = pull is not None or bool(job and job.pull)
    if not (is_pull or base):
        if service := service_of(settings):
            check_credentials(service)
        with aside():
            comparisons = measure_trunk(request, replace(upload, service=service))
        for comparison in comparisons[:1] if as_json else comparisons:
            print_comparison(comparison, as_json=as_json, every_row=every_row)
        if as_json and not comparisons:
            click.echo("null")
        return

    base_sha = find_base(base, upload, job)
    upload = replace(upload, base=base_sha if is_pull else None)
    try:
        change = measure_change(request, base_sha, upload, service_of)
    except PacelineError as error:
        if job:
            with contextlib.suppress(PacelineError):
                tell_of_failure(error, request, replace(upload, service=service_of(settings)), job, posts=not no_post)
        raise
    own = compare_paired(change.base, change.head, change.files, change.policy)
    if save and change.destination.origin.pull:
        write_text(Path(save), "".join(f"{run.to_json()}\n" for run in as_runs(change.files, upload)))
    if report_file:
        write_text(report_file, render_report(own, change.files, clone.forge_links()))
    with aside():
        comparison = answer(request, change, own, job, posts=not no_post)
    print_comparison(comparison, as_json=as_json, every_row=every_row)
    check_something_ran(change.files)
    ctx.exit(gate_exit_code(comparison.status, strict))
