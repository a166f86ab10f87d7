"""What the rounds so far have found of one suite, by series, side and round, and the results that it makes."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from pydantic import ValidationError

from paceline.causes.profile import Profile
from paceline.errors import first_problem
from paceline.rates import Work
from paceline.units import Better
from paceline.verdicts.paired import paired_costs
from paceline.wire import Cause, Identity, Result

BASE, HEAD = 0, -1  # A lone side is the head.
_NOT_RUN = "The benchmark did not run on this side"
_MOST_NAMED = 3


@dataclass(frozen=True)
class MetricSpec:
    """A metric, and what its numbers mean. None leaves a matter to the unit."""

    name: str = "time"
    unit: str = "s"
    better: Better | None = None
    exact: bool | None = None
    floor: float | None = None  # Its own, in place of the policy's.

    @classmethod
    def of(cls, result: Result) -> Self:
        return cls(result.metric, result.unit, result.better, result.exact, result.floor)


@dataclass(frozen=True)
class Observation:
    """What one process, or one invocation of a tool, gave of one series: samples, or an error that is fit to publish.

    In a pair, sides that have equally many samples must have taken them in turn: they are compared by position.
    """

    identity: Identity
    samples: Sequence[float] = ()
    error: str = ""
    metric: MetricSpec = MetricSpec()
    definition: str | None = None
    attachments: dict[str, Any] = field(default_factory=dict)
    is_instruments: bool = False  # Then it is read a fixed number of times, and no round is taken for its sake.
    mean: float | None = None  # Of all its timed calls, where the samples leave the slow ones out.
    calls: int = 0
    work: Work | None = None

    @classmethod
    def of(cls, result: Result) -> Self:
        """From a result that a reader made of a tool's output."""
        samples, metric = result.samples or (), MetricSpec.of(result)
        return cls(result.identity, samples, result.error or "", metric, result.definition, work=result.work)


class Tally:
    def __init__(self, sides: int, statistic: str = "median") -> None:
        self._sides = sides
        self._takes_means = statistic == "mean" and sides == 1  # A pair's ratio is the same by either.
        self._series: dict[Identity, list[list[tuple[int, Observation]]]] = {}  # For each side, with their rounds.
        self._broken: set[Identity] = set()
        self.skips: dict[str, str] = {}  # What this host cannot measure, and why.
        self.touched: dict[Identity, bool | None] = {}  # By benchmark: whether it runs what differs between the sides.
        self.causes: dict[Identity, list[Cause]] = {}  # Of the series for which they were looked for.
        self.profiles: dict[Identity, Sequence[Profile]] = {}  # One for each side.
        self.base_floors: dict[Identity, float | None] = {}  # Where the base's own suite states other than the head's.
        self._reported = 0

    def add(self, side: int, round_: int, observation: Observation) -> None:
        sides = self._series.setdefault(observation.identity, [[] for _ in range(self._sides)])
        sides[side].append((round_, observation))

    def add_broken(self, name: str, errors: Sequence[str]) -> None:
        """Record that a file or function failed before it gave its benchmarks. `errors` has one for each side."""
        identity = Identity(name, (), "time")
        self._broken.add(identity)
        for side, error in enumerate(errors):
            self.add(side, 0, Observation(identity, error=error or _NOT_RUN))

    def skip(self, what: Identity | str, reason: str) -> None:
        """Leave a series out of the run, or record that a file or function was passed over."""
        self.skips[str(what)] = reason
        if isinstance(what, Identity):
            self._series.pop(what, None)

    def report_skips(self, note: Callable[[str], None]) -> None:
        """Tell of the skips since the last report, once for each reason."""
        new, self._reported = list(self.skips.items())[self._reported :], len(self.skips)
        for reason in dict.fromkeys(why for _, why in new):
            names = [what for what, why in new if why == reason]
            more = f"; and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
            note(f"Skipped {'; '.join(names[:_MOST_NAMED])}{more}: {reason}")

    def ran(self, identity: Identity, side: int) -> bool:
        """Whether the series has samples on that side, and never failed there."""
        observations = self._series[identity][side] if identity in self._series else []
        return bool(observations) and not any(one.error for _, one in observations)

    def rounds_of(self, identity: Identity) -> int:
        return len({round_ for round_, _ in self._series[identity][HEAD]}) if identity in self._series else 0

    def has_failed(self, identity: Identity, side: int) -> bool:
        return identity in self._series and any(one.error for _, one in self._series[identity][side])

    def has_benchmarks(self) -> bool:
        return any(identity not in self._broken for identity in self._series)

    def repeatable(self) -> list[Identity]:
        """The series that another round would add to: those that run on every side, and are no instrument's."""
        return [
            identity
            for identity, sides in self._series.items()
            if all(self.ran(identity, side) for side in range(self._sides)) and not sides[HEAD][0][1].is_instruments
        ]

    def result(self, identity: Identity) -> Result:
        """The head's result, with the base's as its baseline."""
        sides = self._series[identity]
        first = sides[HEAD][0][1]
        metric = next((one.metric for _, one in sides[HEAD] if one.samples), first.metric)
        about: dict[str, Any] = {"name": identity.name, "params": dict(identity.params), "metric": identity.metric}
        about |= {"unit": metric.unit, "better": metric.better, "definition": first.definition}
        about["touched"] = self.touched.get(identity, self.touched.get(identity.benchmark))
        about["causes"] = self.causes.get(identity)
        exact = metric.exact and all(map(_repeats_exactly, sides))
        baseline = self._sampled(sides[BASE]) if self._sides > 1 else None
        if baseline and identity in self.base_floors:
            baseline["floor"] = self.base_floors[identity]
        try:
            return Result.model_validate(about | self._sampled(sides[HEAD]) | {"exact": exact, "baseline": baseline})
        except ValidationError as invalid:  # A suite's own number, such as a negative size.
            failed = {"error": f"cannot be stored: {first_problem(invalid)}"}
            return Result.model_validate(about | failed | {"baseline": baseline and failed})

    def costs(self, identity: Identity) -> Sequence[float]:
        """Each side's value, as a comparison would give it."""
        result = self.result(identity)
        return paired_costs(result) if result.baseline else [result.value or 0.0]

    def results(self) -> list[Result]:
        """Each benchmark's metrics together, and broken files and functions last."""
        by_benchmark: dict[Identity, list[Result]] = {}
        for identity in sorted(self._series, key=self._broken.__contains__):
            if self._series[identity][HEAD]:
                by_benchmark.setdefault(identity.benchmark, []).append(self.result(identity))
        return [self._with_profiles(one) for results in by_benchmark.values() for one in _with_operators(results)]

    def _with_profiles(self, result: Result) -> Result:
        for side, profile in zip((result, result.baseline), self.profiles.get(result.identity, ())[::-1], strict=False):
            if side:
                side.attachments = {**(side.attachments or {}), **profile.as_attachment()}
        return result

    def _sampled(self, observations: Sequence[tuple[int, Observation]]) -> dict[str, Any]:
        """The fields of a `Sampled`."""
        errors = [one.error for _, one in observations if one.error]
        if errors or not observations:
            return {"error": errors[0] if errors else _NOT_RUN}
        numbered = [(round_, sample) for round_, one in observations for sample in self._samples(one)]
        return {
            "samples": [sample for _, sample in numbered],
            "processes": [round_ for round_, _ in numbered],
            "attachments": _pooled([one.attachments for _, one in observations]) or None,
            "floor": observations[0][1].metric.floor,
            "work": observations[0][1].work,
            **_totals(observations),
        }

    def _samples(self, observation: Observation) -> Sequence[float]:
        if self._takes_means and not observation.is_instruments:
            return [statistics.fmean(observation.samples)]
        return observation.samples


def _totals(observations: Sequence[tuple[int, Observation]]) -> dict[str, Any]:
    """The mean of all calls in each round, and their number, if every process has counted them."""
    by_round: dict[int, list[tuple[float, int]]] = {}
    for round_, one in observations:
        if one.mean is None:
            return {}
        by_round.setdefault(round_, []).append((one.mean, one.calls))
    means = [statistics.fmean(*zip(*forks, strict=True)) for forks in by_round.values()]
    return {"means": means, "calls": sum(one.calls for _, one in observations)}


def _repeats_exactly(observations: Sequence[tuple[int, Observation]]) -> bool:
    read = [one for _, one in observations if not one.error]
    return len({tuple(one.samples) for one in read}) <= 1 and all(one.metric.exact is not False for one in read)


def _with_operators(results: Sequence[Result]) -> Iterator[Result]:
    """One benchmark's results. Its time also gets the table of operators, which explains a slowdown."""
    table = next((result for result in results if result.metric == "operators"), None)
    for result in results:
        if table and result.metric == "time":
            result.attachments = table.attachments
            if result.baseline and table.baseline:
                result.baseline.attachments = table.baseline.attachments
        yield result


def _pooled(attachments: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Several processes' attachments as one: timelines in a row, histograms summed, and the median table."""
    pooled = dict(attachments[0])
    if "timeline" in pooled:
        pooled["timeline"] = [count for each in attachments for count in each["timeline"]]
    if "histogram" in pooled:
        counts = zip(*(each["histogram"]["counts"] for each in attachments), strict=True)
        pooled["histogram"] = {"edges": pooled["histogram"]["edges"], "counts": list(map(sum, counts))}
    if "operators" in pooled:
        tables = [each["operators"] for each in attachments]
        tables.sort(key=lambda table: sum(cost["seconds"] for cost in table.values()))
        pooled["operators"] = tables[(len(tables) - 1) // 2]
    return pooled
