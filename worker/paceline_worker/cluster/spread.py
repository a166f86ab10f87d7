"""What tasks send back, and how it becomes one run for each suite."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from paceline.errors import PacelineError
from paceline.wire import Identity, Result, ResultFile, Sampled
from paceline_worker.cluster.bundle import Log
from paceline_worker.cluster.nodes import check_alike
from paceline_worker.display.terminal import note
from paceline_worker.harnesses.python.process import Launch

_VANISHED = "One task found this Timer and another did not: a suite must give the same Timers on every node"
_LISTING_FACTS = {"disturbed": "; ", "gpu_throttling": ", "}  # With what parts their items.


@dataclass(frozen=True)
class Part:
    """One task's share of the benchmarks."""

    files: Sequence[ResultFile]
    log: Log
    excused: Sequence[Identity] = ()  # If one of these has no result, the node skipped it.
    has_skips: bool = False


def collect(answers: Iterable[tuple[int, Part]], count: int, launch: Launch) -> list[Part]:
    """The parts, in order. Every task walks the whole suite, so a note is told only once."""
    parts: dict[int, Part] = {}
    notes: set[str] = set()
    for position, part in answers:
        parts[position] = part
        note(f"Ray: {len(parts)} of {count} tasks done")
        for text in part.log.notes:
            if text not in notes:
                notes.add(text)
                note(text)
        if launch.on_output:
            launch.on_output(bytes(part.log.output))
        # The nodes were alike at the start, but others may have joined since.
        check_alike(
            {
                f"the node of task {number + 1}": file.testbed.facts
                for number, done in parts.items()
                for file in done.files
                if file.testbed
            }
        )
    return [parts[position] for position in sorted(parts)]


def merge(
    parts: Sequence[Part], suite: str, listed: Sequence[Identity], started: datetime, partial: bool
) -> ResultFile | None:
    """One suite's run, in the order of `listed`. A listed benchmark that no part accounts for is a failure."""
    files = [file for part in parts for file in part.files if file.suite == suite]
    results: dict[Identity, Result] = {}
    for result in (result for file in files for result in file.results):
        results.setdefault(result.identity, result)  # A file that cannot be imported fails in every part.
    known = {identity[:2] for identity in (*results, *(one for part in parts for one in part.excused))}
    lost = [identity for identity in listed if identity[:2] not in known]
    if not files:
        if lost:
            raise PacelineError(f"{lost[0]}: {_VANISHED}")
        return None
    baseline = Sampled(error=_VANISHED) if any(result.baseline for result in results.values()) else None
    for identity in lost:
        name, params, metric = identity
        results[identity] = Result(name=name, params=dict(params), metric=metric, error=_VANISHED, baseline=baseline)
    rank = {identity[:2]: position for position, identity in enumerate(listed)}
    ordered = sorted(results.values(), key=lambda result: rank.get(result.identity[:2], len(listed)))
    testbed = files[0].testbed and files[0].testbed.model_copy(update={"facts": _merged_facts(files)})
    whole = {"results": ordered, "testbed": testbed, "shard": None, "started": started, "partial": partial}
    return files[0].model_copy(update=whole)


def _merged_facts(files: Sequence[ResultFile]) -> dict[str, Any]:
    """What disturbed one task's GPU must show in the run."""
    each: list[dict[str, Any]] = [file.testbed.facts for file in files if file.testbed]
    merged = {name: value for facts in reversed(each) for name, value in facts.items()}
    for name, separator in _LISTING_FACTS.items():
        if items := [item for facts in each if name in facts for item in facts[name].split(separator)]:
            merged[name] = separator.join(dict.fromkeys(items))
    if clocks := [clock for facts in each for clock in facts.get("gpu_clock_mhz", ())]:
        merged["gpu_clock_mhz"] = [min(clocks), max(clocks)]
    return merged
