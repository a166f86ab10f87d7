"""The unpaired runs of the series being compared, as costs on one kind of host."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from paceline.evidence import Evidence, Host
from paceline.stats import gaps
from paceline.stats.costs import Costs
from paceline.stats.gaps import Flags, Floats, Indices
from paceline.verdicts.environment import HostKinds

LATER_RUNS = 10
GAP_RUNS = 10  # How far back a value may stand in for a base that lacks the series.


def base_values(evidence: Evidence) -> tuple[Floats, Flags]:
    """Each series' value at the base, and where that had to come from an earlier run."""
    values = gaps.mean(evidence.base.values)
    earlier = np.isnan(values)
    if len(evidence.history):
        values[earlier] = gaps.packed(evidence.history.values[-GAP_RUNS:, earlier])[-1]
    return values, earlier


@dataclass(frozen=True)
class Sides:
    """Arrays have an entry, or a column, for each of `columns`."""

    columns: Indices
    costs: Costs
    kinds: HostKinds
    exact: Flags
    history: Floats  # Ends with the base's runs, even when the base is not on trunk.
    base: Floats  # Pooled.
    head: Floats  # A row for each run; NaN where the host has no history.
    later: Floats
    may_have_stepped: Flags  # There is a reason to trust the base where it breaks with the runs before it.

    @classmethod
    def of(cls, evidence: Evidence, columns: Indices, base: Floats) -> Self:
        series = [evidence.series[column] for column in columns.tolist()]
        exact = np.array([one.exact for one in series])
        off_trunk = not set(evidence.base.commits) <= set(evidence.history.commits)
        parts = [evidence.history, evidence.base] if off_trunk else [evidence.history]
        history = gaps.columns(np.vstack([part.values for part in parts]), columns)
        hosts = [host for part in parts for host in part.hosts]
        head = evidence.head.values[:, columns]
        costs = Costs.suiting(history, base, head, np.array([one.better == "lower" for one in series]))
        history = costs.of(history)
        kinds = HostKinds.of(hosts, history)

        def translated(run_hosts: Sequence[Host], run_costs: Floats) -> Floats:
            return kinds.translate(run_hosts, run_costs, ~exact)

        history = translated(hosts, history)
        pooled = gaps.mean(translated(evidence.base.hosts, costs.of(evidence.base.values[:, columns])))
        later = translated(evidence.later.hosts, costs.of(evidence.later.values[:, columns]))
        newest = gaps.packed(history[-GAP_RUNS:])[-2:]
        definitions = np.vstack([part.definitions[-2:, columns] for part in parts])[-2:]
        stepped = off_trunk | (definitions[0] != definitions[-1])
        if len(later):
            stepped |= np.abs(later[0] - newest[-1]) < np.abs(newest[-1] - newest[0]) / 4
        return cls(
            columns=columns,
            costs=costs,
            kinds=kinds,
            exact=exact,
            history=history,
            base=np.where(np.isnan(pooled), newest[-1], pooled),
            head=translated(evidence.head.hosts, costs.of(head)),
            later=later[-LATER_RUNS:],
            may_have_stepped=stepped,
        )

    def shards(self, among: Flags) -> list[Indices]:
        """The positive series in groups that one host measured together, as positions within `among`."""
        ran = ~np.isnan(self.head[:, among]) & self.costs.logarithmic[among]
        # A series that several runs measured goes with the largest; which series they hold settles a tie.
        rank = ran.sum(axis=1) + ran @ np.arange(ran.shape[1]) / (ran.shape[1] ** 2 + 1)
        run_of = np.where(ran.any(axis=0), (ran * rank[:, None]).argmax(axis=0), -1)
        return [np.flatnonzero(run_of == run) for run in np.unique(run_of) if run >= 0]
