"""The flags of every command that measures, and the checks that go with them."""

import functools
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from paceline.authoring import INSTRUMENTS, MAX_STRESS_THREADS, STRESS_SECONDS
from paceline.errors import PacelineError
from paceline_worker.checkouts.workspace import Setup
from paceline_worker.commands.options import together
from paceline_worker.commands.options.sending import parse_shard
from paceline_worker.harnesses import harnesses
from paceline_worker.harnesses.python.callgrind import missing_valgrind
from paceline_worker.measuring.harness import Suite
from paceline_worker.measuring.plan import Instruments, Plan, Stress
from paceline_worker.results.out_files import plan_out_files
from paceline_worker.service.options import UploadOptions
from paceline_worker.settings import FileSettings


class Seconds(click.FloatRange):
    name = "seconds"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        seconds: float = super().convert(value, param, ctx)
        if not math.isfinite(seconds):
            self.fail(f"{value} is not a number of seconds.", param, ctx)
        return seconds


patterns_option = click.option(
    "-k",
    "patterns",
    metavar="PATTERN",
    multiple=True,
    help="Only benchmarks with this text in their name or params; * stands for any text. May be repeated.",
)
hang_timeout_option = click.option(
    "--hang-timeout",
    type=Seconds(min=0, min_open=True),
    default=Plan.hang_timeout,
    show_default=True,
    help="A benchmark fails when importing it, building it or timing one block takes longer.",
)
build_option = click.option(
    "--build", metavar="COMMAND", help="Builds a checkout in place. Default: the suite's `build`, else the project's."
)
build_timeout_option = click.option(
    "--build-timeout",
    type=Seconds(min=0, min_open=True),
    default=Setup.build_timeout,
    show_default=True,
    help="How long one build may take.",
)
harness_options = together(
    click.option(
        "--harness",
        type=click.Choice(sorted(harnesses())),
        metavar="NAME",
        help=f"How to run the suites. Default: as declared or recognised. One of {', '.join(sorted(harnesses()))}.",
    ),
    click.option(
        "--harness-arg",
        "harness_args",
        metavar="ARG",
        multiple=True,
        help="Pass this to the suite's tool, as in --harness-arg=-k --harness-arg='not slow'. May be repeated.",
    ),
)
pairs_budget_option = click.option(
    "--budget",
    type=Seconds(min=0),
    help="The time for timing. Instruments may take as long again, and what looks far worse gets three more pairs. "
    f"Default: {Plan.budget:.0f}, or what six pairs of a long suite take.",
)
no_pin_option = click.option(
    "--no-pin", is_flag=True, help="Use every core, for benchmarks that start threads of their own."
)
shard_option = click.option(
    "--shard", metavar="I/N", callback=parse_shard, help="Measure one of N parts; I counts from 0 or 1."
)
html_option = click.option(
    "--html", metavar="FILE", help="Write the report, with its flame graphs, as one file for a browser."
)
no_explain_option = click.option("--no-explain", is_flag=True, help="Do not profile regressions to find their causes.")
show_output_option = click.option("--show-output", is_flag=True, help="Pass what benchmarks print on to stderr.")


def instrument_options(callback: Callable[..., Any]) -> Callable[..., Any]:
    """Add the flags that choose instruments to a command, which receives them as one argument, `instruments`."""

    @click.option(
        "--instrument",
        "instrument_names",
        type=click.Choice(INSTRUMENTS),
        multiple=True,
        help="Measure this too, in every benchmark. May be repeated.",
    )
    @click.option(
        "--stress",
        type=click.IntRange(1, MAX_STRESS_THREADS),
        metavar="THREADS",
        help="Also run every benchmark from this many threads at once, for throughput and latency.",
    )
    @click.option(
        "--stress-seconds",
        type=click.IntRange(1, 86_400),
        metavar="SECONDS",
        help=f"How long --stress runs each benchmark, over all processes. Default: {STRESS_SECONDS}.",
    )
    @functools.wraps(callback)
    def with_instruments(
        *args: Any, instrument_names: tuple[str, ...], stress: int | None, stress_seconds: int | None, **kwargs: Any
    ) -> Any:
        if stress_seconds and not stress:
            raise click.UsageError("--stress-seconds needs --stress THREADS")
        if "instructions" in instrument_names and (remedy := missing_valgrind()):
            raise PacelineError(remedy)
        stressing = Stress(stress, stress_seconds or STRESS_SECONDS) if stress else None
        return callback(*args, instruments=Instruments(frozenset(instrument_names), stressing), **kwargs)

    return with_instruments


def setup_at(top: Path, settings: FileSettings, build: str | None, timeout: float) -> Setup:
    """How to build and start the project at `top`, for a user who stands in the working folder."""
    here = Path.cwd().resolve()
    cwd = here.relative_to(top) if here.is_relative_to(top) else Path()
    return Setup(build, settings.build, timeout, settings.import_path, cwd)


def out_files_for(suites: Sequence[Suite], out: str | None, upload: UploadOptions) -> dict[str, Path]:
    """Where `--out` saves each suite. It checks `--suite` too, so that no measuring is lost to a slip in either."""
    if upload.suite and len(suites) > 1:
        raise PacelineError("--suite names one suite, and several were given: name their folder, or run each apart")
    return plan_out_files(out, [suite.name for suite in suites]) if out else {}
