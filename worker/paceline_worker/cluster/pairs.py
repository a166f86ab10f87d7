"""`paceline ab` on a cluster: a task measures both sides of its share of the benchmarks, in turn, on its one node."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from paceline.wire import Identity, ResultFile
from paceline_worker.checkouts.build import Build
from paceline_worker.cluster.bundle import Cargo
from paceline_worker.cluster.spread import Part, collect, merge
from paceline_worker.cluster.target import Target
from paceline_worker.harnesses.python.process import Launch
from paceline_worker.measuring.plan import Plan
from paceline_worker.measuring.rounds import measure_suites
from paceline_worker.measuring.suite import Suite
from paceline_worker.pairing.sides import Side


@dataclass(frozen=True)
class _Recording(Plan):
    selected: list[Identity] = field(default_factory=list)

    def selects(self, identity: Identity, function_name: str = "") -> bool:
        if is_selected := super().selects(identity, function_name):
            self.selected.append(identity)
        return is_selected


class _Census(_Recording):
    """Measures nothing, and records what it would have, with the benchmarks that only one side can build."""

    def selects(self, identity: Identity, function_name: str = "") -> bool:
        super().selects(identity, function_name)
        return False

    @property
    def is_partial(self) -> bool:
        return True


def spread_pairs(
    target: Target, base: Side, head: Side, suites: Sequence[Suite], plan: Plan, launch: Launch, build: Build | None
) -> list[ResultFile]:
    """As `measure_suites`, of sides that are not yet built. The tasks run at once, so each has the whole budget."""
    started, cargo = datetime.now(UTC), Cargo([base, head], suites, launch, build, target.tokens)
    with target.connect() as cluster:
        sent = cluster.send(cargo)
        [(_, listed)] = cluster.answers(_list_benchmarks, sent, [plan])
        plans = share_out(plan, listed, cluster.slots)
        parts = collect(cluster.answers(_measure_share, sent, plans), len(plans), launch)
    merged = (merge(parts, name, identities, started, plan.is_partial) for name, identities in listed.items())
    return [file for file in merged if file]


def share_out(plan: Plan, listed: dict[str, list[Identity]], slots: int) -> list[Plan]:
    """Each task judges by the rows of all, so that spreading does not widen the budget of false alarms."""
    rows = [
        row for suite, found in listed.items() for row in found if not plan.policy.ignores(plan.testbed, suite, row)
    ]
    distinct = list({identity[:2]: identity for found in listed.values() for identity in found}.values())
    # With none listed, one task still says why: the suite is empty, or broke where -k could not see.
    if not distinct:
        return [plan]
    shares = [distinct[first::slots] for first in range(min(slots, len(distinct)))]
    own = [{identity[:2] for identity in share} for share in shares]  # All of a benchmark's metrics go together.
    return [
        dataclasses.replace(
            plan, identities=share, other_rows=plan.other_rows + sum(row[:2] not in keys for row in rows)
        )
        for share, keys in zip(shares, own, strict=True)
    ]


def _list_benchmarks(cargo: Cargo, plan: Plan) -> dict[str, list[Identity]]:
    listed = {}
    with cargo.laid_out() as site:
        base, head = site.sides
        for suite in site.suites:
            census = _Census(patterns=plan.patterns, identities=plan.identities)
            measure_suites(base, head, [suite], census, site.launch, site.log)
            listed[suite.name] = census.selected
    return listed


def _measure_share(cargo: Cargo, plan: Plan) -> Part:
    recording = _Recording(**vars(plan))
    with cargo.laid_out() as site:
        base, head = site.sides
        files = measure_suites(base, head, site.suites, recording, site.launch, site.log)
    return Part(files, site.log, excused=recording.selected)
