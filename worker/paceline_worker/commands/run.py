"""`paceline run`: measure suites, then print, save and upload the results."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import click

from paceline.text import printable
from paceline.wire import ResultFile, Shard
from paceline_worker.checkouts.sides import Side, working_tree_side
from paceline_worker.cluster.spread import measure_on
from paceline_worker.cluster.target import RayTarget
from paceline_worker.commands.options import measuring as options
from paceline_worker.commands.options.cluster import ray_options
from paceline_worker.commands.options.sending import upload_options
from paceline_worker.display.findings import print_findings
from paceline_worker.display.pivot import print_pivot
from paceline_worker.display.progress import ProgressDisplay
from paceline_worker.display.terminal import note, print_results
from paceline_worker.git import Repository
from paceline_worker.harnesses.suites import SuiteFinder, is_bundled
from paceline_worker.host.processes import interrupt_on_termination
from paceline_worker.measuring.plan import Instruments, Plan
from paceline_worker.measuring.rounds import measure
from paceline_worker.origin.describe import describe
from paceline_worker.results.checks import check_something_ran, explain_no_results
from paceline_worker.results.out_files import write_out_file
from paceline_worker.service.deliver import checked_origin, deliver, delivering_if_stopped
from paceline_worker.service.options import UploadOptions
from paceline_worker.service.other_history import note_other_history


@click.command()
@click.argument("suite_arguments", metavar="SUITE...", nargs=-1, required=True)
@options.harness_options
@options.patterns_option
@click.option(
    "--out",
    metavar="FILE",
    help="Save the results. Several suites get a file each: r.json becomes r.SUITE.json, a folder holds SUITE.json.",
)
@options.shard_option
@click.option(
    "--processes",
    type=click.IntRange(1, 1000),
    default=Plan.rounds,
    show_default=True,
    help="How many fresh processes measure each benchmark.",
)
@click.option(
    "--min-samples",
    type=click.IntRange(1, 100_000),
    default=Plan.min_samples,
    show_default=True,
    help="The least number of samples of each benchmark, however long they take.",
)
@click.option(
    "--budget",
    type=options.Seconds(min=0),
    default=Plan.seconds_each,
    show_default=True,
    help="The time to spend on each benchmark's samples, over all processes.",
)
@options.build_option
@options.build_timeout_option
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
    harness: str | None,
    harness_args: tuple[str, ...],
    patterns: tuple[str, ...],
    out: str | None,
    shard: Shard | None,
    processes: int,
    min_samples: int,
    budget: float,
    build: str | None,
    build_timeout: float,
    instruments: Instruments,
    pivot: bool,
    hang_timeout: float,
    show_output: bool,
    upload: UploadOptions,
    cluster: RayTarget | None,
) -> None:
    """Measure suites, and upload the results when a service is set.

    SUITE is a file or folder of pytest, asv or Timer benchmarks, a name that the settings declare, or a bundled suite
    such as `ops`. Each becomes one run. A benchmark that raises, crashes or hangs becomes a failed result, and the rest
    go on.
    """
    interrupt_on_termination()
    plan = Plan(
        patterns=[pattern for pattern in patterns if pattern],
        shard=shard,
        instruments=instruments,
        hang_timeout=hang_timeout,
        show_output=show_output,
        rounds=processes,
        min_samples=min_samples,
        seconds_each=budget,
    )
    top = Repository().top() or Path.cwd().resolve()
    setup = options.setup_at(top, upload.settings, build, build_timeout)
    files: list[ResultFile] = []
    skipped = False
    with _side(top, cluster) as side, delivering_if_stopped(files, upload):
        finder = SuiteFinder(upload.settings.suites, harness, harness_args)
        suites = finder.find_all(suite_arguments, [side.folder or top, top], setup.cwd, note)
        out_files = options.out_files_for(suites, out, upload)
        origin = checked_origin(upload)  # Asked now, since the checkout may move on while we measure.
        for suite in suites:
            with ProgressDisplay(suite.name, processes) as progress:
                if cluster:
                    sides = [Side() if is_bundled(suite) else side]
                    measurement = measure_on(cluster, [suite], sides, plan, setup, progress)
                else:
                    measurement = measure([suite], [side], plan, setup, progress)
            skipped |= bool(measurement.skipped)
            for measured in measurement.files:
                place = {name: getattr(origin, name) for name in ("commit", "branch", "pull")}
                files.append(file := describe(measured.model_copy(update=place), upload))
                if out:
                    write_out_file(out_files[suite.name], file)
                    note(f"Wrote {out_files[suite.name]}")
                if len(suites) > 1:
                    click.echo(f"\nSuite {printable(suite.name)}")
                (print_pivot if pivot else print_results)(file)
                print_findings(file)
                note_other_history(file, upload)
    if not files:
        explain_no_results(skipped, patterns, suite_arguments)
        return
    exit_code = deliver(files, upload)
    if not exit_code:
        check_something_ran(files)
    ctx.exit(exit_code)


@contextlib.contextmanager
def _side(top: Path, cluster: RayTarget | None) -> Iterator[Side]:
    """The working tree: where it is, or a copy for a cluster. Outside a repository, a cluster gets only the suite."""
    if not cluster:
        yield Side(top, in_place=True)
    elif Repository().top() and Repository().resolve("HEAD"):
        with working_tree_side(top, note) as side:
            yield side
    else:
        yield Side()
