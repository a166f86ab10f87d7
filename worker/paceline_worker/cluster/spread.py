"""`measure`, over a cluster's nodes: one task lists the benchmarks, and each of the others measures a share of them.

A task measures both sides of its share, in turn, on its one node. The tasks run at once, so each has the whole budget.
"""

import dataclasses
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from paceline.errors import PacelineError
from paceline.facts import PACKAGES, packages_in
from paceline.wire import Identity, Result, ResultFile, Sampled
from paceline_worker.checkouts.sides import Side
from paceline_worker.checkouts.workspace import Setup
from paceline_worker.cluster.bundle import Bundle
from paceline_worker.cluster.nodes import check_alike
from paceline_worker.cluster.target import RayTarget
from paceline_worker.measuring.harness import Observer, Suite
from paceline_worker.measuring.plan import Plan
from paceline_worker.measuring.rounds import Measurement, measure, open_rounds

Listing = Mapping[str, Mapping[Identity, int]]  # Each suite's benchmarks, with the most series that each can have.

_RAY_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # Under `uv run`, Ray would upload the working folder, secrets and all.
}
_KEPT_OUTPUT = 1 << 20  # Bytes for each task.
_VANISHED = "One task found this benchmark and another did not: a suite must give the same ones on every node"
_LISTING_FACTS = {"disturbed": "; ", "gpu_throttling": ", "}  # With what parts their items.


@dataclass
class NodeReport:
    """Observes the measuring on a node, and goes back with its results."""

    measurement: Measurement = field(default_factory=lambda: Measurement([]))
    notes: list[str] = field(default_factory=list)
    printed: bytearray = field(default_factory=bytearray)

    def measuring(self, identity: Identity, round_: int, done: int, total: int | None) -> None:
        """Progress is told by the task, since whatever is sent meanwhile would disturb the measuring."""

    def note(self, text: str) -> None:
        self.notes.append(text)

    def output(self, printed: bytes) -> None:
        self.printed += printed
        del self.printed[:-_KEPT_OUTPUT]


def measure_on(
    target: RayTarget, suites: Sequence[Suite], sides: Sequence[Side], plan: Plan, setup: Setup, observer: Observer
) -> Measurement:
    """What `measure` would give, from the nodes of a cluster."""
    started, bundle = datetime.now(UTC), Bundle(suites, sides, setup, target.tokens)
    os.environ.update(_RAY_SETTINGS)  # Ray reads these as it is imported.
    from paceline_worker.cluster.connection import connect

    with connect(target) as cluster:
        sent = cluster.send(bundle)
        listing: Listing = {suite.name: {} for suite in suites}
        if cluster.capacity > 1 and all(suite.harness.divisible for suite in suites):
            [(_, listing)] = cluster.answers(_list_benchmarks, sent, [plan])
        plans = share_out(plan, listing, cluster.capacity)
        parts = collect(cluster.answers(_measure_share, sent, plans), len(plans), observer)
    merged = (merge(parts, name, list(listed), started, plan.is_partial) for name, listed in listing.items())
    surveys = {
        name: dataclasses.replace(
            first, skips={what: why for part in parts for what, why in part.surveys[name].skips.items()}
        )
        for name, first in parts[0].surveys.items()
    }
    return Measurement([file for file in merged if file], surveys)


def share_out(plan: Plan, listing: Listing, capacity: int) -> list[Plan]:
    """A plan for each task. Each judges by the rows of all, so that the false-positive rate stays the same."""
    # All of a benchmark's metrics go together.
    distinct = list({identity[:2]: identity for listed in listing.values() for identity in listed}.values())
    if not distinct:  # One task then measures it all, or says why there is nothing.
        return [plan]
    plans = []
    for first in range(min(capacity, len(distinct))):
        own = dataclasses.replace(plan, identities=distinct[first::capacity])
        others = sum(rows for listed in listing.values() for one, rows in listed.items() if not own.names(one))
        plans.append(dataclasses.replace(own, other_rows=plan.other_rows + others))
    return plans


def collect(answers: Iterable[tuple[int, NodeReport]], count: int, observer: Observer) -> list[Measurement]:
    """The tasks' measurements, in order. Every task goes through the whole suite, so a note is told only once."""
    parts: dict[int, Measurement] = {}
    notes: set[str] = set()
    for position, report in answers:
        parts[position] = report.measurement
        observer.note(f"Ray: {len(parts)} of {count} tasks done")
        for text in report.notes:
            if text not in notes:
                notes.add(text)
                observer.note(text)
        observer.output(bytes(report.printed))
        # The nodes were alike at the start, but others may have joined since.
        for suite in {file.suite for file in report.measurement.files}:
            files = {number: file for number, part in parts.items() for file in part.files if file.suite == suite}
            check_alike({f"the node of task {n + 1}": file.testbed.facts for n, file in files.items() if file.testbed})
    return [parts[position] for position in sorted(parts)]


def merge(
    parts: Sequence[Measurement], suite: str, listed: Sequence[Identity], started: datetime, partial: bool
) -> ResultFile | None:
    """One suite's run, in the order of `listed`. A listed benchmark that no part accounts for is a failure."""
    files = [file for part in parts for file in part.files if file.suite == suite]
    results = {result.identity: result for file in files for result in file.results}
    measured = {identity[:2] for identity in results}
    skipped = {what for part in parts for what in part.skipped}
    lost = [identity for identity in listed if identity[:2] not in measured and str(identity) not in skipped]
    if not files:
        if lost:
            raise PacelineError(f"{lost[0]}: {_VANISHED}")
        return None
    baseline = Sampled(error=_VANISHED) if any(result.baseline for result in results.values()) else None
    for identity in lost:
        name, params, metric = identity
        results[identity] = Result(name=name, params=dict(params), metric=metric, error=_VANISHED, baseline=baseline)
    rank = {identity[:2]: position for position, identity in enumerate(listed)}
    ordered = sorted(results.values(), key=lambda result: rank.get(result.identity.benchmark[:2], len(listed)))
    testbed = files[0].testbed and files[0].testbed.model_copy(update={"facts": _merged_facts(files)})
    return files[0].model_copy(update={"results": ordered, "testbed": testbed, "started": started, "partial": partial})


def _merged_facts(files: Sequence[ResultFile]) -> dict[str, Any]:
    """The tasks' facts as one run's. What disturbed one task's GPU must show in it."""
    each: list[dict[str, Any]] = [file.testbed.facts for file in files if file.testbed]
    merged = {name: value for facts in reversed(each) for name, value in facts.items()}
    for name, separator in _LISTING_FACTS.items():
        if items := [item for facts in each if name in facts for item in facts[name].split(separator)]:
            merged[name] = separator.join(dict.fromkeys(items))
    if packages := {name: version for facts in each for name, version in packages_in(facts).items()}:
        merged[PACKAGES] = dict(sorted(packages.items()))
    if clocks := [clock for facts in each for clock in facts.get("gpu_clock_mhz", ())]:
        merged["gpu_clock_mhz"] = [min(clocks), max(clocks)]
    return merged


def _list_benchmarks(bundle: Bundle, plan: Plan) -> Listing:
    with bundle.unpacked() as (suites, sides, setup), open_rounds(suites, sides, plan, setup, NodeReport()) as rounds:
        return {
            suite.name: selection.matching | dict.fromkeys(selection.broken, 1)
            for suite, selection in zip(suites, rounds.listing(), strict=True)
        }


def _measure_share(bundle: Bundle, plan: Plan) -> NodeReport:
    report = NodeReport()
    with bundle.unpacked() as (suites, sides, setup):
        report.measurement = measure(suites, sides, plan, setup, report)
    return report
