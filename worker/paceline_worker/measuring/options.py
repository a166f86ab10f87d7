"""The flags of every command that measures."""

import math
import signal
import sys
from typing import Any

import click

from paceline_worker.measuring.process import Launch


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


def write_to_stderr(output: bytes) -> None:
    sys.stderr.write(output.decode(errors="replace"))
    sys.stderr.flush()


def interrupt_on_termination() -> None:
    """Make SIGTERM and a closed terminal unwind as Ctrl-C does, so that no process or scratch file is left behind."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:  # Under nohup it is ignored, and must stay so.
            signal.signal(number, signal.default_int_handler)
