"""`paceline doctor`."""

import dataclasses
import json
from collections.abc import Iterator, Sequence

import click

from paceline.units import format_percent
from paceline_worker.display.progress import ProgressDisplay
from paceline_worker.display.terminal import TableRow, print_table
from paceline_worker.doctor.advice import Load, host_advice
from paceline_worker.doctor.noise import ROWS, Noise, measure_noise
from paceline_worker.harnesses.python.callgrind import missing_valgrind
from paceline_worker.host.processes import interrupt_on_termination
from paceline_worker.settings import FileSettings


@click.command()
@click.option("--pairs", type=click.IntRange(2, 100), default=8, show_default=True, help="Pairs of processes to start.")
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
def command(pairs: int, as_json: bool) -> None:
    """Measure this host's noise, say what size of change it can detect, and name what would help.

    It compares identical code with itself, and changes nothing on the host.
    """
    floor = FileSettings.find().policy.floor
    load = Load.watch()
    interrupt_on_termination()
    with ProgressDisplay("Measuring noise", pairs) as progress:
        noises, facts = measure_noise(pairs, progress)
    cores = facts.get("cores")
    advice = [*host_advice(load, cores if isinstance(cores, int) else 1), *_method_advice(noises, floor)]
    if as_json:
        noise = [dataclasses.asdict(one) for one in noises]
        click.echo(json.dumps({"facts": facts, "pairs": pairs, "noise": noise, "advice": advice}, indent=2))
        return
    print_table(
        [", ".join(f"{name} {facts[name]}" for name in ("cpu", "cores", "gpu", "torch") if name in facts)],
        ["Benchmark", "Block noise", "Process noise", "Pair noise", "Detects apart", "Detects in turn"],
        [TableRow([one.benchmark, *map(_percent, dataclasses.astuple(one)[1:])]) for one in noises],
        [
            f"The smallest change that {pairs} processes a side can detect here, among {ROWS} benchmarks:",
            f"- {_span([one.detectable_in_turn for one in noises])} with the sides in turn, as in `paceline ab`",
            f"- {_span([one.detectable_apart for one in noises])} with the sides seconds apart; hours apart is worse",
            "",
            ("What would help", "heading") if advice else "Nothing was found that would help.",
            *(f"- {line}" for line in advice),
        ],
    )


def _percent(fraction: float) -> str:
    return "over 100%" if fraction > 1 else format_percent(fraction)


def _span(fractions: Sequence[float]) -> str:
    return " to ".join(dict.fromkeys([_percent(min(fractions)), _percent(max(fractions))]))


def _method_advice(noises: Sequence[Noise], floor: float) -> Iterator[str]:
    wanted = f"To see your floor of {format_percent(floor)}"
    if any(one.detectable_apart > max(floor, one.detectable_in_turn) for one in noises):
        yield f"{wanted}, compare with `paceline ab` and not with two separate runs."
    if any(one.detectable_in_turn > floor for one in noises):
        yield f"{wanted}, give `paceline ab` a larger --budget, or count with `--instrument instructions`."
    if remedy := missing_valgrind():
        yield f"Instruction counts are blind to noise, but {remedy}."
