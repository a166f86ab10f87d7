"""Kinds of host, told apart by their facts: which have a history, and how their values differ."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from paceline.evidence import HOST_FACTS, Host
from paceline.stats import gaps
from paceline.stats.gaps import Flags, Floats

NEAREST_PAIRS = 15
FIRM_RUNS = 3  # With fewer runs of a kind, its offset may be a step or a spike.


@dataclass(frozen=True)
class HostKinds:
    """Translates costs to what the base's kind of host would have measured."""

    usual: Host  # Stands in for the facts that a run did not report.
    trunk: Sequence[Host]  # The kind of each run; the last is the base's.
    offsets: dict[Host, Floats]

    @classmethod
    def of(cls, hosts: Sequence[Host], costs: Floats) -> Self:
        """`costs` has a row for each of `hosts`, oldest first."""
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
            offsets[other] = gaps.median(costs[runs[nearest]] - costs[partners[nearest]])
        return cls(usual, kinds, offsets)

    def translate(self, hosts: Sequence[Host], costs: Floats, columns: Flags) -> Floats:
        """These columns of `costs`, in place. NaN where trunk has not measured a series on that kind of host."""
        for host in set(hosts):
            if (kind := _filled(host, self.usual)) != self.trunk[-1]:
                costs[[each == host for each in hosts]] -= np.where(columns, self.offsets.get(kind, np.nan), 0)
        return costs

    def is_firm(self, host: Host) -> bool:
        kind, base = _filled(host, self.usual), self.trunk[-1]
        return kind == base or min(self.trunk.count(kind), self.trunk.count(base)) >= FIRM_RUNS

    def difference(self, host: Host) -> str:
        """`the CPU is Xeon, not EPYC`; empty for the base's kind."""
        facts = zip(HOST_FACTS, _filled(host, self.usual), self.trunk[-1], strict=True)
        return " and ".join(
            f"the {name.upper() if name in ('cpu', 'gpu') else name} is {here}, not {there}"
            for name, here, there in facts
            if here != there
        )


def _filled(host: Host, usual: Host) -> Host:
    """A fact that trunk never reported, or that this run did not, tells no hosts apart."""
    return tuple(
        default if fact is None or default is None else fact for fact, default in zip(host, usual, strict=True)
    )
