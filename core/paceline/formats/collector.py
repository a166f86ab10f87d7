"""Gathers what a reader finds, so that bad values, clashes and directions are treated alike in every format."""

import math
import re
import reprlib
import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from fnmatch import fnmatchcase
from hashlib import sha256
from typing import Any, Self

from pydantic import ValidationError

from paceline.errors import PacelineError, first_problem
from paceline.formats.fields import as_number
from paceline.formats.options import ReadOptions
from paceline.rates import Work
from paceline.text import printable
from paceline.units import BYTES, SECONDS, Better, direction_in, is_memory_in_use, parse_unit
from paceline.wire import MAX_ERROR, MAX_NAME, MAX_RESULTS, MAX_SAMPLES, Commit, Identity, Result, ResultFile, Summary

MAX_NOTES = 50
MAX_PARAMS = 64
_MAX_NAMES_IN_A_NOTE = 10
_METRICS_BY_UNIT = {SECONDS: "time", BYTES: "size", f"{BYTES}/s": "bandwidth", "ops/s": "throughput", "": "value"}


def metric_for(unit: str) -> str:
    """A metric's name for files that give only a unit. It survives a change from ms to µs."""
    stored = parse_unit(unit).name
    return _METRICS_BY_UNIT.get(stored, stored)


@dataclass(frozen=True)
class Subject:
    """What a figure is about: one metric of one benchmark."""

    name: str
    params: Mapping[str, str] = field(default_factory=dict)
    metric: str = "time"
    unit: str = SECONDS
    better: Better | None = None
    exact: bool | None = None
    definition: str | None = None
    work: Work | None = None
    unsure: bool = False  # The unit's usual direction may not hold, so tell the user which one was taken.
    # What else the file says of it, such as its executable. Those that tell it from a namesake become parameters.
    context: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if len(self.params) + len(self.context) > MAX_PARAMS:
            raise PacelineError(f"{self.name[:200]} has more than the limit of {MAX_PARAMS} parameters")

    @property
    def identity(self) -> Identity:
        return Identity.of(self.name, self.params, self.metric)

    def with_metric(self, metric: str, unit: str, *, exact: bool | None = None) -> Self:
        return replace(self, metric=metric, unit=unit, better=None, exact=exact, work=None)

    def __str__(self) -> str:
        return printable(str(Identity.of(self.name[:200] or "a row without a name", self.params, self.metric)), 200)


@dataclass
class _Namesakes:
    """The results that have one name and the same parameters, each with its context."""

    members: list[tuple[Result, dict[str, str]]] = field(default_factory=list)
    differing: set[str] = field(default_factory=set)  # The keys in which the contexts differ.

    def add(self, result: Result, context: dict[str, str]) -> None:
        self.members.append((result, context))
        new = {key for key, _ in context.items() ^ self.members[0][1].items()} - self.differing
        self.differing |= new
        for member, its_context in self.members if new else self.members[-1:]:
            member.params |= {key: value for key, value in its_context.items() if key in self.differing}


class Collector:
    """The results, facts and notes of one file, as its reader adds them."""

    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self.results: list[Result] = []
        self.run_failures: list[Result] = []  # Among `results`.
        self.commit: Commit | None = None
        self.started: datetime | None = None
        self.suite = "default"
        self.facts: dict[str, str] = {}
        self.explained: set[int] = set()  # The lines of crashes that the reader has dealt with.
        self._notes: list[str] = []
        self._named: dict[str, list[str]] = {}
        self._seen: Counter[Identity] = Counter()
        self._namesakes: dict[Identity, _Namesakes] = {}
        self._offered = 0
        self._names: dict[str, str] = {}  # As stored. Many metrics may share one long name.

    def note(self, text: str) -> None:
        self._notes.append(text)

    def mention(self, heading: str, name: object) -> None:
        """Add `name` to the one note that lists everything `heading` is true of."""
        self._named.setdefault(heading, []).append(str(name))

    def skip(self, subject: Subject) -> None:
        self.mention("skipped by the tool", subject)

    def fail(self, subject: Subject, error: str) -> None:
        self.mention("failed", subject)
        text = error.replace("\0", "").encode(errors="replace").decode().strip()
        self._keep(subject, error=text[:MAX_ERROR] or "failed")

    def fail_run(self, subject: Subject, error: str) -> None:
        """A failure of the process as a whole, of which whoever started it may know more."""
        count = len(self.results)
        self.fail(subject, error)
        self.run_failures += self.results[count:]

    def add_figure(self, subject: Subject, value: object, statistic: str, summary: Summary | None = None) -> None:
        """One figure that stands for samples which the file does not have."""
        if samples := self._numbers(subject, [value]):
            figures = {statistic: samples[0]} if statistic in ("mean", "median", "min", "max") else {}
            labelled = (summary or Summary()).model_copy(update={"statistic": statistic, **figures})
            self._keep(subject, samples=samples, summary=labelled)

    def add_samples(self, subject: Subject, groups: Sequence[Sequence[object]], summary: Summary | None = None) -> None:
        """Raw samples, in one group for each process. The tool's own summary stands in for absent or partial ones."""
        numbered = [(index, n) for index, group in enumerate(groups) for n in self._numbers(subject, group)]
        samples = [sample for _, sample in numbered]
        if self.options.statistic == "mean" and summary and summary.mean is not None:
            self.add_figure(subject, summary.mean, "mean", summary)
        elif summary and summary.median is not None and not _has_median(samples, summary.median):
            if samples:
                self.mention("took the tool's median, which the samples in the file do not give", subject)
            self.add_figure(subject, summary.median, "median", summary)
        elif samples:
            if (step := math.ceil(len(samples) / MAX_SAMPLES)) > 1:
                self.note(f"{subject}: kept one sample in {step}, since the limit is {MAX_SAMPLES:,}")
            processes = [index for index, _ in numbered[::step]] if len(groups) > 1 else None
            self._keep(subject, samples=samples[::step], processes=processes, summary=summary)
        elif summary and summary.mean is not None:
            self.add_figure(subject, summary.mean, "mean", summary)
        elif not any(groups):
            self.note(f"{subject}: left out, since it has no value")

    def _numbers(self, subject: Subject, values: Sequence[object]) -> list[float]:
        least = 0 if parse_unit(subject.unit).better else -math.inf
        numbers = [as_number(value) for value in values]
        good = [number for number in numbers if number is not None and number >= least]
        if len(good) < len(values):
            value, number = next((v, n) for v, n in zip(values, numbers, strict=True) if n is None or n < least)
            shown = "null" if value is None else reprlib.repr(value)
            cause = "not a finite number" if number is None else "negative"
            others = len(values) - len(good) - 1
            more = f", and {others} more" if others else ""
            self.note(f"{subject}: left out {shown}, which is {cause}{more}")
        return good

    def _keep(self, subject: Subject, **measured: Any) -> None:
        self._offered += 1
        if self._offered > MAX_RESULTS:
            raise PacelineError(f"the file has more than the limit of {MAX_RESULTS:,} results")
        if subject.name not in self._names:
            self._names[subject.name] = _within_limit(renamed(subject.name.replace("\0", "").strip(), self.options))
        name = self._names[subject.name]
        params = {key: _within_limit(value) for key, value in subject.params.items()}
        context = {key: _within_limit(value) for key, value in subject.context.items() if value and key not in params}
        benchmark = Identity.of(name, params, "")
        self._seen[identity := Identity.of(name, params | context, subject.metric)] += 1
        if (occurrence := self._seen[identity]) > 1:
            params["occurrence"] = str(occurrence)
            self.mention("named more than once, and told apart by the parameter `occurrence`", subject)
        better = chosen_direction(self.options, name, subject.metric, subject.unit) or subject.better
        if not better and "samples" in measured and (subject.unsure or not parse_unit(subject.unit).better):
            better = self._assume_direction(subject)
        try:
            result = Result(
                name=name,
                params=params | context,
                metric=subject.metric,
                unit=subject.unit,
                better=better,
                exact=_exactness(subject),
                definition=subject.definition,
                work=subject.work,
                **measured,
            )
        except ValidationError as error:
            self.note(f"{subject}: left out: {first_problem(error)}")
            return
        self.results.append(result)
        result.params = params
        (namesakes := self._namesakes.setdefault(benchmark, _Namesakes())).add(result, context)
        for key in sorted(namesakes.differing):
            self.mention(f"named more than once, and told apart by the parameter `{key}`", subject.name[:200])

    def _assume_direction(self, subject: Subject) -> Better | None:
        """The direction that the metric's name suggests, with a note.

        `lower` is left unsaid, so that a direction which the series already has stands.
        """
        higher = direction_in(subject.metric) == "higher"
        assumed, other = ("higher", "lower") if higher else ("lower", "higher")
        self.mention(f"assumed that {assumed} is better (if not, pass --better '[GLOB=]{other}')", subject)
        return "higher" if higher else None

    @property
    def notes(self) -> list[str]:
        notes = self._notes[:MAX_NOTES]
        if len(self._notes) > MAX_NOTES:
            notes.append(f"and {len(self._notes) - MAX_NOTES:,} more notes like these")
        for heading, names in self._named.items():
            shown = list(dict.fromkeys(names))
            more = len(shown) - _MAX_NAMES_IN_A_NOTE
            if more > 0:
                shown[_MAX_NAMES_IN_A_NOTE:] = [f"and {more:,} more"]
            notes.append(f"{heading}: {'; '.join(shown)}")
        return [printable(note, 2500) for note in notes]

    def result_file(self) -> ResultFile:
        try:
            return ResultFile(commit=self.commit, started=self.started, suite=self.suite, results=self.results)
        except ValidationError as error:
            raise PacelineError(first_problem(error)) from None


def renamed(name: str, options: ReadOptions) -> str:
    for pattern, replacement in options.renames:
        name = re.sub(pattern, replacement, name)
    return name


def chosen_direction(options: ReadOptions, *labels: str) -> Better | None:
    for pattern, better in reversed(options.better):
        if any(label == pattern or fnmatchcase(label, pattern) for label in labels):
            return better
    return None


def _exactness(subject: Subject) -> bool | None:
    is_size = subject.exact is None and parse_unit(subject.unit).name == BYTES
    return False if is_size and is_memory_in_use(f"{subject.metric} {subject.name[:MAX_NAME]}") else subject.exact


def _has_median(samples: Sequence[float], median: float) -> bool:
    # Tools round their figures, and may take either middle sample of an even count.
    return bool(samples) and (
        statistics.median_low(samples) - abs(median) * 1e-3
        <= median
        <= statistics.median_high(samples) + abs(median) * 1e-3
    )


def _within_limit(text: str) -> str:
    """An over-long name keeps its start, and a hash that tells it from others."""
    if len(text) <= MAX_NAME:
        return text
    return f"{text[: MAX_NAME - 13]}…{sha256(text.encode(errors='replace')).hexdigest()[:12]}"
