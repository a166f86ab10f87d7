"""`paceline ab`: measure two sides in turn, then print, save and upload the paired results."""

import contextlib
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from paceline.comparison import gate_exit_code
from paceline.errors import PacelineError
from paceline.wire import ResultFile
from paceline_worker.checkouts.build import Build
from paceline_worker.checkouts.sides import Checkouts
from paceline_worker.cluster.pairs import spread_pairs
from paceline_worker.cluster.target import Target, ray_options
from paceline_worker.commands.options import measuring as options
from paceline_worker.commands.options.sending import comparison_options, upload_options
from paceline_worker.display.profiles import print_profile_changes
from paceline_worker.display.progress import ProgressDisplay
from paceline_worker.display.terminal import note, print_comparison
from paceline_worker.git import Repository
from paceline_worker.harnesses.python.process import Launch
from paceline_worker.measuring.instruments.choice import Instruments
from paceline_worker.measuring.plan import DEFAULT_BUDGET, Plan
from paceline_worker.measuring.rounds import measure_suites
from paceline_worker.measuring.suite import Suite, find_suite, find_suites
from paceline_worker.origin.destination import Destination
from paceline_worker.pairing.reporting import compare_sides
from paceline_worker.pairing.sides import Side
from paceline_worker.results.out_files import plan_out_files, write_out_file
from paceline_worker.service.options import UploadOptions

WORKING_TREE = "."


@click.command()
@click.argument("base_argument", metavar="BASE")
@click.argument("head_argument", metavar="HEAD")
@click.argument("suite_arguments", metavar="SUITE...", nargs=-1, required=True)
@options.patterns_option
@click.option(
    "--budget",
    type=options.Seconds(min=0),
    help="The most time for timing; instruments may take as long again. "
    f"Default: {DEFAULT_BUDGET:.0f}, or what six pairs of a long suite take.",
)
@click.option(
    "--min-pairs",
    type=click.IntRange(1, 1000),
    default=1,
    help="Take this many pairs of processes even of what is settled, for narrower intervals.",
)
@click.option("--build", metavar="COMMAND", help="Run in each checkout, once. Default: `build` under [tool.paceline].")
@click.option(
    "--build-timeout",
    type=options.Seconds(min=0, min_open=True),
    default=Build.timeout,
    show_default=True,
    help="How long one build may take.",
)
@click.option("--no-pin", is_flag=True, help="Use every core, for benchmarks that start threads of their own.")
@click.option("--out", metavar="FILE", help="Save the paired results. Several suites get a file each, as with `run`.")
@options.instrument_options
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
    patterns: tuple[str, ...],
    budget: float | None,
    min_pairs: int,
    build: str | None,
    build_timeout: float,
    no_pin: bool,
    out: str | None,
    instruments: Instruments,
    as_json: bool,
    every_row: bool,
    hang_timeout: float,
    show_output: bool,
    upload: UploadOptions,
    cluster: Target | None,
) -> None:
    """Measure two versions in turn, and print the comparison. Exits with 1 on a regression or a new failure.

    BASE and HEAD are git revisions, where `.` is the working tree as it is now, or the paths of two interpreters.
    Both are measured with HEAD's SUITE. Your working tree, index and branches are left alone.
    """
    settings = upload.settings
    build = settings.build if build is None else build
    recipe = Build(build, build_timeout) if build else None
    checkouts = Checkouts(build=None if cluster else recipe)  # A cluster's nodes build for themselves.
    options.interrupt_on_termination()
    with contextlib.ExitStack() as stack:
        unopened = _sides([base_argument, head_argument], checkouts)
        head = stack.enter_context(unopened[1])
        suites = _heads_suites(suite_arguments, head)
        if upload.suite and len(suites) > 1:
            raise PacelineError("--suite names one suite, and several were given: name their folder, or run each apart")
        out_files = plan_out_files(out, [suite.name for suite in suites]) if out else {}
        base = stack.enter_context(unopened[0])
        destination = Destination.of(base, head, upload)
        plan = Plan(
            patterns=[pattern for pattern in patterns if pattern],
            budget=DEFAULT_BUDGET if budget is None else budget,
            budget_pairs=6 if budget is None else 0,
            policy=settings.policy,
            testbed=destination.testbed,
            least_pairs=min_pairs,
            pin=not no_pin,
            instruments=instruments,
        )
        launch = Launch(
            import_path=settings.import_path,
            cwd=Path.cwd().resolve().relative_to(head.origin) if head.origin else None,
            timeout=hang_timeout,
            on_output=options.write_to_stderr if show_output else None,
        )
        if cluster:
            measured = spread_pairs(cluster, base, head, suites, plan, launch, recipe)
        else:
            with ProgressDisplay("Measuring in turn", processes=None) as progress:
                measured = measure_suites(base, head, suites, plan, launch, progress)
    if not measured and not plan.patterns:
        note("Nothing was measured: this host can run none of the benchmarks")
    elif not measured:
        raise PacelineError(f"-k {' -k '.join(patterns)} matches no benchmark of {', '.join(suite_arguments)}")

    files = [destination.label(file) for file in measured]
    for unlabelled, file in zip(measured, files, strict=True):
        if path := out_files.get(unlabelled.suite):
            write_out_file(path, file)
            note(f"Wrote {path}")
    comparison = compare_sides(_name(base, base_argument), _name(head, head_argument), measured, plan.policy)
    print_comparison(comparison, as_json=as_json, every_row=every_row)
    if not as_json:
        print_profile_changes(comparison, measured)
    with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):  # The JSON must stand alone.
        delivery = destination.deliver(files) if files else 0
    _check_something_ran(measured)
    # With --gate the service has the last word, since it knows of accepted regressions and of other runs.
    ctx.exit(delivery if upload.gate and files else gate_exit_code(comparison.status, upload.strict) or delivery)


def _sides(arguments: Sequence[str], checkouts: Checkouts) -> list[contextlib.AbstractContextManager[Side]]:
    """Checks both arguments now, so that a slip in one does not cost the other's build."""
    interpreters = [argument for argument in arguments if _is_interpreter(argument)]
    if len(interpreters) == len(arguments):
        # A link is not followed, for that would leave its virtual environment.
        return [contextlib.nullcontext(Side(python=str(Path(argument).absolute()))) for argument in arguments]
    if interpreters:
        raise PacelineError(f"{interpreters[0]} is a program: give the paths of two interpreters, or two revisions")
    for argument in arguments:
        checkouts.commit("HEAD" if argument == WORKING_TREE else argument)
    return [checkouts.working_tree() if name == WORKING_TREE else checkouts.revision(name) for name in arguments]


def _is_interpreter(argument: str) -> bool:
    return Path(argument).is_file() and os.access(argument, os.X_OK) and not Repository().resolve(argument)


def _name(side: Side, argument: str) -> str:
    return side.commit.sha if side.commit else argument


def _heads_suites(arguments: Sequence[str], head: Side) -> list[Suite]:
    """A suite that the head does not have, such as one not yet committed, is taken from where it is named."""
    suites = find_suites([_in_checkout(argument, head) or argument for argument in arguments])
    top = head.origin.name if head.origin else ""  # A checkout's own folder is not named after the repository.
    return [
        replace(suite, name=top) if suite.name == suite.root.name and suite.root == head.folder else suite
        for suite in suites
    ]


def _in_checkout(argument: str, side: Side) -> str | None:
    path = Path(argument).resolve()
    if not (side.folder and side.origin and path.is_relative_to(side.origin)):
        return None
    candidate = str(side.folder / path.relative_to(side.origin))
    with contextlib.suppress(PacelineError):
        find_suite(candidate)
        return candidate
    return None


def _check_something_ran(files: Sequence[ResultFile]) -> None:
    sides = (side for file in files for result in file.results for side in (result, result.baseline))
    if files and not any(side and side.samples for side in sides):
        raise PacelineError("nothing could be measured: every benchmark failed on both sides")
