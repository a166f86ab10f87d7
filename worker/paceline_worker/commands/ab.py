"""`paceline ab`: measure two sides in turn, then print, save and upload the paired results."""

import contextlib
import functools
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from paceline.comparison import gate_exit_code
from paceline.errors import PacelineError
from paceline.forges.links import ForgeLinks
from paceline.verdicts.files import compare_paired
from paceline.verdicts.paired import MIN_PAIRS_TO_CLEAR
from paceline_report.standalone import render_report
from paceline_worker.checkouts.sides import Side, find_commit, revision_side, working_tree_side
from paceline_worker.cluster.spread import measure_on
from paceline_worker.cluster.target import RayTarget
from paceline_worker.commands.options import measuring as options
from paceline_worker.commands.options.cluster import ray_options
from paceline_worker.commands.options.sending import comparison_options, upload_options
from paceline_worker.display.profiles import print_profile_changes
from paceline_worker.display.progress import ProgressDisplay
from paceline_worker.display.terminal import note, print_comparison
from paceline_worker.git import Repository
from paceline_worker.harnesses.suites import SuiteFinder
from paceline_worker.host.processes import interrupt_on_termination
from paceline_worker.measuring.plan import Instruments, Plan
from paceline_worker.measuring.rounds import measure
from paceline_worker.origin.destination import Destination
from paceline_worker.results.checks import check_something_ran, explain_no_results
from paceline_worker.results.out_files import plan_report_file, write_out_file, write_text
from paceline_worker.service.options import UploadOptions
from paceline_worker.service.other_history import note_other_history

WORKING_TREE = "."


@click.command()
@click.argument("base_argument", metavar="BASE")
@click.argument("head_argument", metavar="HEAD")
@click.argument("suite_arguments", metavar="SUITE...", nargs=-1, required=True)
@options.harness_options
@options.patterns_option
@options.pairs_budget_option
@click.option(
    "--min-pairs",
    type=click.IntRange(1, 1000),
    default=1,
    help="Take this many pairs of processes even of what is settled, for narrower intervals.",
)
@click.option("--max-pairs", type=click.IntRange(1), help="Take no more pairs than this, even of what is unsettled.")
@options.build_option
@options.build_timeout_option
@options.no_pin_option
@click.option("--out", metavar="FILE", help="Save the paired results. Several suites get a file each, as with `run`.")
@options.html_option
@options.instrument_options
@options.no_explain_option
@comparison_options
@options.hang_timeout_option
@options.show_output_option
@upload_options
@ray_options
@click.pass_context
def command(
    ctx: click.Context,
    base_argument: str,
    head_argument: str,
    suite_arguments: tuple[str, ...],
    harness: str | None,
    harness_args: tuple[str, ...],
    patterns: tuple[str, ...],
    budget: float | None,
    min_pairs: int,
    max_pairs: int | None,
    build: str | None,
    build_timeout: float,
    no_pin: bool,
    out: str | None,
    html: str | None,
    instruments: Instruments,
    no_explain: bool,
    as_json: bool,
    every_row: bool,
    hang_timeout: float,
    show_output: bool,
    upload: UploadOptions,
    cluster: RayTarget | None,
) -> None:
    """Measure two versions in turn, and print the comparison. Exits with 1 on a regression or a new failure.

    BASE and HEAD are git revisions, where `.` is the working tree as it is now, or the paths of two interpreters.
    Both are measured with HEAD's SUITE, which is named as for `run`. Your working tree is left alone.
    """
    interrupt_on_termination()
    top = Repository().top() or Path.cwd().resolve()
    setup = options.setup_at(top, upload.settings, build, build_timeout)
    with contextlib.ExitStack() as stack:
        base, head = map(stack.enter_context, _sides([base_argument, head_argument]))
        finder = SuiteFinder(upload.settings.suites, harness, harness_args)
        suites = finder.find_all(suite_arguments, [head.folder or top, top], setup.cwd, note)
        out_files = options.out_files_for(suites, out, upload)
        report_file = None if html is None else plan_report_file(html, out_files.values())
        destination = Destination.of(base, head, upload)
        plan = Plan(
            patterns=[pattern for pattern in patterns if pattern],
            instruments=instruments,
            testbed=destination.testbed,
            hang_timeout=hang_timeout,
            show_output=show_output,
            least_pairs=max(min_pairs, MIN_PAIRS_TO_CLEAR * destination.is_history),
            most_pairs=max_pairs,
            policy=upload.settings.policy,
            pin=not no_pin,
            explains=not no_explain,
        ).awaited(budget)
        with ProgressDisplay("Measuring in turn", processes=None) as progress:
            measure_sides = functools.partial(measure_on, cluster) if cluster else measure
            measurement = measure_sides(suites, [base, head], plan, setup, progress)
    if not (measured := measurement.files):
        explain_no_results(bool(measurement.skipped), patterns, suite_arguments)

    files = [destination.label(file) for file in measured]
    for unlabelled, file in zip(measured, files, strict=True):
        if path := out_files.get(unlabelled.suite):
            write_out_file(path, file)
            note(f"Wrote {path}")
    comparison = compare_paired(_name(base, base_argument), _name(head, head_argument), measured, plan.policy)
    comparison.notes[:0] = destination.notes
    print_comparison(comparison, as_json=as_json, every_row=every_row)
    if not as_json:
        print_profile_changes(comparison, measured)
    if report_file:
        is_committed = all(side.commit and not side.uncommitted for side in (base, head))
        forge = Repository().forge_links() if is_committed else ForgeLinks()
        write_text(report_file, render_report(comparison, measured, forge))
        note(f"Wrote {report_file}")
    for file in files:
        note_other_history(file, destination.upload)
    with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):  # The JSON must stand alone.
        delivery = destination.deliver(files) if files else 0
    check_something_ran(measured)
    # With --gate the service has the last word, since it knows of accepted regressions and of other runs.
    ctx.exit(delivery if upload.gate and files else gate_exit_code(comparison.status, upload.strict) or delivery)


def _sides(arguments: Sequence[str]) -> list[contextlib.AbstractContextManager[Side]]:
    """The two sides, unopened. Both arguments are checked first."""
    interpreters = [argument for argument in arguments if _is_interpreter(argument)]
    if len(interpreters) == len(arguments):
        # A link is not followed, for that would leave its virtual environment.
        return [contextlib.nullcontext(Side(python=str(Path(argument).absolute()))) for argument in arguments]
    if interpreters:
        raise PacelineError(f"{interpreters[0]} is a program: give the paths of two interpreters, or two revisions")
    for argument in arguments:
        find_commit(Path(), "HEAD" if argument == WORKING_TREE else argument)
    return [
        working_tree_side(Path(), note) if name == WORKING_TREE else revision_side(Path(), name, note)
        for name in arguments
    ]


def _is_interpreter(argument: str) -> bool:
    return Path(argument).is_file() and os.access(argument, os.X_OK) and not Repository().resolve(argument)


def _name(side: Side, argument: str) -> str:
    return side.commit.sha if side.commit else argument
