"""The flags of every command that measures."""

import functools
import math
import signal
import sys
from collections.abc import Callable
from typing import Any

import click

from paceline.authoring import INSTRUMENTS, MAX_STRESS_THREADS, STRESS_SECONDS
from paceline.errors import PacelineError
from paceline_worker.harnesses.python.callgrind import missing_valgrind
from paceline_worker.harnesses.python.process import Launch
from paceline_worker.measuring.instruments.choice import Instruments, Stress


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
    default=Launch.timeout,
    show_default=True,
    help="A benchmark fails when importing it, building it or timing one block takes longer.",
)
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


def write_to_stderr(output: bytes) -> None:
    sys.stderr.write(output.decode(errors="replace"))
    sys.stderr.flush()


def interrupt_on_termination() -> None:
    """Make SIGTERM and a closed terminal unwind as Ctrl-C does, so that no process or scratch file is left behind."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:  # Under nohup it is ignored, and must stay so.
            signal.signal(number, signal.default_int_handler)
