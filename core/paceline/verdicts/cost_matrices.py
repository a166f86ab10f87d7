"""The unpaired runs of the series being compared, as costs on the base's kind of host."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from paceline.evidence import Evidence, Host
from paceline.facts import HOST_FACTS
from paceline.stats import nanstats
from paceline.stats.effects import CostScale
from paceline.stats.nanstats import Flags, Floats, Indices

NEAREST_PAIRS = 15
MIN_CALIBRATION_RUNS = 3  # With fewer runs of a kind, its offset may be a step or an outlier.

GAP_RUNS = 10  # A series that has been absent from more of trunk's runs than this has no present value.


@dataclass(frozen=True)
class HostKinds:
    """Kinds of host, told apart by their facts, and how the costs on each differ from those on the base's kind."""

    usual: Host  # Stands in for the facts that a run did not report.
    trunk: Sequence[Host]  # The kind of each run; the last is the base's.
    offsets: dict[Host, Floats]

    @classmethod
    def of(cls, hosts: Sequence[Host], costs: Floats) -> Self:
        """The kinds among `hosts`. `costs` has a row for each, oldest first."""
        reported = (Counter(fact for fact in facts if fact is not None) for facts in zip(*hosts, strict=True))
        usual = tuple(counts.most_common(1)[0][0] if counts else None for counts in reported)
        kind_of = {host: _filled(host, usual) for host in set(hosts)}
        kinds = [kind_of[host] for host in hosts]
        own = np.flatnonzero([kind == kinds[-1] for kind in kinds])
        offsets: dict[Host, Floats] = {kinds[-1]: np.zeros(costs.shape[1])}
        for other in set(kinds) - {kinds[-1]}:
            # Runs that are close in time rarely have a step between them.
            runs = np.flatnonzero([kind == other for kind in kinds])[::-1]
            partners = own[np.abs(runs[:, None] - own).argmin(axis=1)]
            nearest = np.argsort(np.abs(runs - partners), kind="stable")[:NEAREST_PAIRS]
            offsets[other] = nanstats.median(costs[runs[nearest]] - costs[partners[nearest]])
        return cls(usual, kinds, offsets)

    def translate(self, hosts: Sequence[Host], costs: Floats, columns: Flags) -> Floats:
        """`costs`, with these columns moved in place to the base's kind of host; NaN where trunk gives no offset."""
        for host in set(hosts):
            if (kind := _filled(host, self.usual)) != self.trunk[-1]:
                costs[[each == host for each in hosts]] -= np.where(columns, self.offsets.get(kind, np.nan), 0)
        return costs

    def is_calibrated(self, host: Host) -> bool:
        """Whether trunk has enough runs on this kind of host, and on the base's, to trust their offset."""
        kind, base = _filled(host, self.usual), self.trunk[-1]
        return kind == base or min(self.trunk.count(kind), self.trunk.count(base)) >= MIN_CALIBRATION_RUNS

    def difference(self, host: Host) -> str:
        """How a host differs from the base's, as `the CPU is Xeon, not EPYC`; empty for the same kind."""
        facts = zip(HOST_FACTS, _filled(host, self.usual), self.trunk[-1], strict=True)
        return " and ".join(
            f"the {name.upper() if name in ('cpu', 'gpu') else name} is {here}, not {there}"
            for name, here, there in facts
            if here != there
        )


def _filled(host: Host, usual: Host) -> Host:
    """`host` with the usual value for each fact that it, or all of trunk, did not report."""
    return tuple(
        default if fact is None or default is None else fact for fact, default in zip(host, usual, strict=True)
    )


def base_values(evidence: Evidence) -> tuple[Floats, Flags]:
    """Each series' value at the base, and where that had to come from an earlier run."""
    values = nanstats.mean(evidence.base.values)
    earlier = np.isnan(values)
    wanted = np.flatnonzero(earlier & (nanstats.count(evidence.head.values) > 0))
    if len(evidence.history):
        newest = -1 - np.isnan(evidence.history.values[::-1, wanted]).argmin(axis=0)
        is_edited = _differs_from_head(evidence, evidence.history.definitions[newest, wanted], wanted)
        values[wanted] = np.where(is_edited, np.nan, evidence.history.values[newest, wanted])
    return values, earlier


def _differs_from_head(evidence: Evidence, definitions: NDArray[np.uint32], columns: Indices) -> Flags:
    """Where these definitions of `columns` are known to be other than the head's."""
    head = evidence.head.definitions[:, columns].max(axis=0, initial=0)
    differs: Flags = (definitions != head) & (definitions != 0) & (head != 0)
    return differs


def is_overdue(evidence: Evidence, columns: Indices) -> Flags:
    """Whether trunk seems to have stopped measuring these series, and not just to measure them rarely."""
    lately = np.vstack([evidence.history.values[-GAP_RUNS:], evidence.base.values])
    overdue: Flags = nanstats.count(lately)[columns] == 0
    for position in np.flatnonzero(overdue).tolist():
        measured = np.flatnonzero(~np.isnan(evidence.history.values[:, columns[position]]))
        overdue[position] = len(evidence.history) - measured[-1] > 2 * np.diff(measured).max(initial=0)
    return overdue


@dataclass(frozen=True)
class CostMatrices:
    """History, base, head and later trunk. Arrays have an entry, or a column, for each of `columns`."""

    columns: Indices
    scale: CostScale
    kinds: HostKinds
    exact: Flags
    history: Floats  # Ends with the base's runs, even when the base is not on trunk.
    base: Floats  # Pooled.
    head: Floats  # A row for each run; NaN where the host has no history.
    later: Floats
    may_have_stepped: Flags  # There is a reason to trust the base where it departs from the runs before it.

    @classmethod
    def of(cls, evidence: Evidence, columns: Indices, base: Floats) -> Self:
        series = [evidence.series[column] for column in columns.tolist()]
        exact = np.array([one.exact for one in series])
        off_trunk = not set(evidence.base.commits) <= set(evidence.history.commits)
        parts = [evidence.history, evidence.base] if off_trunk else [evidence.history]
        history = nanstats.columns(np.vstack([part.values for part in parts]), columns)
        hosts = [host for part in parts for host in part.hosts]
        head = evidence.head.values[:, columns]
        scale = CostScale.fit(history, base, head, np.array([one.better == "lower" for one in series]))
        history = scale.of(history)
        kinds = HostKinds.of(hosts, history)

        def translated(run_hosts: Sequence[Host], run_costs: Floats) -> Floats:
            return kinds.translate(run_hosts, run_costs, ~exact)

        history = translated(hosts, history)
        pooled = nanstats.mean(translated(evidence.base.hosts, scale.of(evidence.base.values[:, columns])))
        later = translated(evidence.later.hosts, scale.of(evidence.later.values[:, columns]))
        # Once trunk has edited a benchmark, its values no longer tell what the head's would be.
        later[_differs_from_head(evidence, evidence.later.definitions[:, columns], columns)] = np.nan
        newest = nanstats.packed(history)[-2:]
        definitions = np.vstack([part.definitions[-2:, columns] for part in parts])[-2:]
        stepped = off_trunk | (definitions[0] != definitions[-1])
        if len(later):
            stepped |= np.abs(later[0] - newest[-1]) < np.abs(newest[-1] - newest[0]) / 4
        return cls(
            columns=columns,
            scale=scale,
            kinds=kinds,
            exact=exact,
            history=history,
            base=np.where(np.isnan(pooled), newest[-1], pooled),
            head=translated(evidence.head.hosts, scale.of(head)),
            later=later,
            may_have_stepped=stepped,
        )

    def shards(self, among: Flags) -> list[Indices]:
        """The positive series in groups that one host measured together, as positions within `among`."""
        ran = ~np.isnan(self.head[:, among]) & self.scale.logarithmic[among]
        # A series that several runs measured goes with the largest; which series they hold settles a tie.
        rank = ran.sum(axis=1) + ran @ np.arange(ran.shape[1]) / (ran.shape[1] ** 2 + 1)
        run_of = np.where(ran.any(axis=0), (ran * rank[:, None]).argmax(axis=0), -1)
        return [np.flatnonzero(run_of == run) for run in np.unique(run_of) if run >= 0]
