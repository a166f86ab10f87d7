"""Compares identical code with itself, so that every difference is the host's."""

import math
import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import JsonValue

from paceline.errors import PacelineError
from paceline.stats.paired import Family, PairedTest
from paceline.wire import Result
from paceline_worker.checkouts.sides import Side
from paceline_worker.checkouts.workspace import Setup
from paceline_worker.harnesses.suites import SuiteFinder
from paceline_worker.measuring.harness import Observer
from paceline_worker.measuring.plan import Plan
from paceline_worker.measuring.rounds import measure

ROWS = 10  # The size of the comparison for which changes are said to be detectable.
_SUITE = Path(__file__).parents[1] / "suites" / "_doctor.py"
_BUDGET = 600.0
_HOPELESS = 1000.0  # Two pairs that disagree bound a change by more than a float can hold.


@dataclass(frozen=True)
class Noise:
    """All are fractions. The first three are standard deviations."""

    benchmark: str
    blocks: float  # Within a process.
    processes: float  # Between processes that ran at different times.
    pairs: float  # Of the ratio between two that took turns.
    detectable_apart: float
    detectable_in_turn: float

    @classmethod
    def of(cls, result: Result) -> Self:
        assert result.baseline
        heads, bases = result.by_process(), result.baseline.by_process()
        levels = [[math.log(statistics.median(side[pair])) for pair in heads] for side in (bases, heads)]
        in_turn = [head - base for base, head in zip(*levels, strict=True)]
        # Setting each base against the next pair's head gives what measuring the sides apart would have.
        apart = [head - base for base, head in zip(levels[0], [*levels[1][1:], levels[1][0]], strict=True)]
        return cls(
            benchmark=result.name,
            blocks=statistics.median(statistics.stdev(map(math.log, samples)) for samples in heads.values()),
            processes=statistics.fmean(map(statistics.stdev, levels)),
            pairs=statistics.stdev(in_turn),
            detectable_apart=_detectable(apart),
            detectable_in_turn=_detectable(in_turn),
        )


def _detectable(differences: list[float]) -> float:
    return math.expm1(min(PairedTest.of(differences).threshold(Family(ROWS).alpha(None)), math.log1p(_HOPELESS)))


def measure_noise(pairs: int, observer: Observer) -> tuple[list[Noise], dict[str, JsonValue]]:
    """The noise of each reference benchmark, and the testbed's facts."""
    plan = Plan(budget=_BUDGET, least_pairs=pairs, most_pairs=pairs)
    suite = SuiteFinder().find(str(_SUITE), [Path.cwd()], Path(), observer.note)
    [file] = measure([suite], [Side(), Side()], plan, Setup(), observer).files
    assert file.testbed
    for result in file.results:
        if error := result.error or (result.baseline and result.baseline.error):
            raise PacelineError(f"the reference benchmark `{result.name}` failed:\n{error}")
        if len(result.by_process()) < 2:
            raise PacelineError(f"this host is too busy to measure on: two pairs took over {_BUDGET:.0f} s")
    return [Noise.of(result) for result in file.results], file.testbed.facts
