"""`paceline run`: measure suites, then print, save and upload the results."""

import click

from paceline.errors import PacelineError
from paceline.text import printable
from paceline.wire import ResultFile, Shard
from paceline_worker.cluster.runs import spread_suite
from paceline_worker.cluster.target import Target, ray_options
from paceline_worker.commands.options import measuring as options
from paceline_worker.commands.options.sending import parse_shard, upload_options
from paceline_worker.display.pivot import print_pivot
from paceline_worker.display.progress import ProgressDisplay
from paceline_worker.display.terminal import note, print_results
from paceline_worker.git import Repository
from paceline_worker.harnesses.python.process import Launch
from paceline_worker.harnesses.python.sampling import Effort
from paceline_worker.measuring.instruments.choice import Instruments
from paceline_worker.measuring.runner import SuiteRunner
from paceline_worker.measuring.suite import Suite, find_suites
from paceline_worker.origin.describe import describe
from paceline_worker.results.out_files import plan_out_files, write_out_file
from paceline_worker.service.deliver import checked_origin, deliver, delivering_if_stopped
from paceline_worker.service.options import UploadOptions


@click.command()
@click.argument("suite_arguments", metavar="SUITE...", nargs=-1, required=True)
@options.patterns_option
@click.option(
    "--out",
    metavar="FILE",
    help="Save the results. Several suites get a file each: r.json becomes r.SUITE.json, a folder holds SUITE.json.",
)
@click.option("--shard", metavar="I/N", callback=parse_shard, help="Measure one of N parts; I counts from 0 or 1.")
@click.option(
    "--processes",
    type=click.IntRange(1, 1000),
    default=Effort.processes,
    show_default=True,
    help="How many fresh processes measure each benchmark.",
)
@click.option(
    "--min-samples",
    type=click.IntRange(1, 100_000),
    default=Effort.min_samples,
    show_default=True,
    help="The least number of samples of each benchmark, however long they take.",
)
@click.option(
    "--budget",
    type=options.Seconds(min=0),
    default=Effort.budget,
    show_default=True,
    help="The time to spend on each benchmark's samples, over all processes.",
)
@options.instrument_options
@click.option("--pivot", is_flag=True, help="Print a table for each label, as torch.utils.benchmark.Compare does.")
@options.hang_timeout_option
@options.show_output_option
@upload_options
@ray_options
@click.pass_context
def command(
    ctx: click.Context,
    suite_arguments: tuple[str, ...],
    patterns: tuple[str, ...],
    out: str | None,
    shard: Shard | None,
    processes: int,
    min_samples: int,
    budget: float,
    instruments: Instruments,
    pivot: bool,
    hang_timeout: float,
    show_output: bool,
    upload: UploadOptions,
    cluster: Target | None,
) -> None:
    """Measure suites, and upload the results when a service is set.

    SUITE is a Python file, a folder of them, or the name of a bundled suite such as `ops`. Each becomes one run.
    A benchmark that raises, crashes or hangs becomes a failed result, and the rest go on.
    """
    suites = find_suites(suite_arguments)
    if upload.suite and len(suites) > 1:
        raise PacelineError("--suite names one suite, and several were given: name their folder, or run each apart")
    out_files = plan_out_files(out, [suite.name for suite in suites]) if out else {}
    origin = checked_origin(upload)  # Asked now, since the checkout may move on while we measure.
    effort = Effort(processes, min_samples, budget, instruments)
    launch = Launch(timeout=hang_timeout, on_output=options.write_to_stderr if show_output else None)
    options.interrupt_on_termination()

    files: list[ResultFile] = []
    skipped = False
    with delivering_if_stopped(files, upload):
        for suite in suites:
            if cluster:
                measured, skips = spread_suite(
                    cluster, suite, effort, launch, [p for p in patterns if p], upload.settings
                )
            else:
                with ProgressDisplay(suite.name, processes) as progress:
                    runner = SuiteRunner(suite, effort, launch, progress, [p for p in patterns if p], shard)
                    measured, skips = runner.run(), bool(runner.skips)
            skipped |= skips
            if measured is None:
                continue
            place = {name: getattr(origin, name) for name in ("commit", "branch", "pull")}
            place["suite_path"] = _path_in_repository(suite)
            files.append(file := describe(measured.model_copy(update=place), upload))
            if out:
                write_out_file(out_files[suite.name], file)
                note(f"Wrote {out_files[suite.name]}")
            if len(suites) > 1:
                click.echo(f"\nSuite {printable(suite.name)}")
            (print_pivot if pivot else print_results)(file)
    if not files and skipped:
        note("Nothing was measured: this host can run none of the benchmarks that were asked for")
        return
    if not files:
        raise PacelineError(f"-k {' -k '.join(patterns)} matches no benchmark of {', '.join(suite_arguments)}")

    exit_code = deliver(files, upload)
    if not exit_code and not any(result.samples for file in files for result in file.results):
        raise PacelineError("nothing could be measured: every benchmark failed")
    ctx.exit(exit_code)


def _path_in_repository(suite: Suite) -> str | None:
    top = Repository().ask("rev-parse", "--show-toplevel")
    path = suite.files[0] if suite.files == (suite.root / f"{suite.name}.py",) else suite.root
    return (
        path.relative_to(top).as_posix()
        if top and path.is_relative_to(top) and "site-packages" not in path.parts
        else None
    )
