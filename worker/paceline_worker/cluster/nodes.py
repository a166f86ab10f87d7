"""Which of a cluster's nodes measure, how much of one a task holds, and whether they are one testbed."""

import importlib.metadata
import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import JsonValue

from paceline.errors import PacelineError
from paceline.facts import HOST_FACTS
from paceline.text import listed
from paceline_worker.host.facts import testbed_facts

Facts = Mapping[str, JsonValue]

# Not `memory` or `os`: like hosts differ in them by a few kilobytes, or by a kernel's patch level.
_MUST_AGREE = (*HOST_FACTS, "cores", "python", "torch", "cuda", "CPUs in Ray", "GPUs in Ray")


@dataclass(frozen=True)
class Node:
    id: str
    name: str
    cpus: float
    gpus: int

    def capacity(self, by_gpu: bool) -> int:
        """How many tasks it runs at once."""
        return self.gpus if by_gpu else 1

    def claim(self, by_gpu: bool) -> dict[str, float]:
        """Ray starts no other task that needs a CPU on a node whose CPUs are all held."""
        if by_gpu:
            return {"num_cpus": self.cpus // self.gpus, "num_gpus": 1}
        return {"num_cpus": self.cpus, "num_gpus": self.gpus}


def eligible_nodes(listing: Sequence[Mapping[str, Any]], by_gpu: bool, labels: Mapping[str, str]) -> list[Node]:
    """`listing` is `ray.nodes()`. A node that offers no CPU, as many heads do, is left alone."""
    nodes = [
        Node(
            entry["NodeID"],
            f"{entry['NodeName']} ({entry['NodeID'][:8]})",
            entry["Resources"].get("CPU", 0),
            int(entry["Resources"].get("GPU", 0)),
        )
        for entry in listing
        if entry["Alive"] and labels.items() <= entry["Labels"].items()
    ]
    return [node for node in nodes if node.cpus and node.capacity(by_gpu)]


def installed_version(distribution: str) -> str | None:
    try:
        return importlib.metadata.version(distribution)
    except importlib.metadata.PackageNotFoundError:
        return None


def own_facts(has_gpu: bool) -> Facts:
    """Runs on a node, perhaps beside somebody's measurement, so it spares the import of torch."""
    versions = {name: installed_version(name) for name in ("paceline", "torch")}
    return testbed_facts({**versions, "python": platform.python_version(), "cuda": "yes" if has_gpu else None})


def check_nodes(facts_of: Mapping[Node, Facts], by_gpu: bool) -> None:
    ours = installed_version("paceline")
    for node, facts in facts_of.items():
        if facts.get("paceline") != ours:
            raise PacelineError(f"node {node.name} has Paceline {facts.get('paceline')}: install {ours} there, as here")
        if by_gpu and ", " in str(facts.get("gpu")):
            raise PacelineError(f"node {node.name} has GPUs of several models ({facts['gpu']}): drop --ray-gpu")
    check_alike(
        {
            node.name: {**facts, "CPUs in Ray": f"{node.cpus:g}", "GPUs in Ray": node.gpus}
            for node, facts in facts_of.items()
        }
    )


def check_alike(facts_of: Mapping[str, Facts]) -> None:
    """A benchmark that moved between unlike nodes from one run to the next would look like a change in the code."""
    differences = []
    for fact in _MUST_AGREE:
        holders: dict[str, list[str]] = {}
        for name, facts in facts_of.items():
            holders.setdefault(str(facts.get(fact, "none")), []).append(name)
        if len(holders) > 1:
            differences += [f"  {fact}: {value} on {listed(names, 1)}" for value, names in holders.items()]
    if differences:
        raise PacelineError(
            "\n".join(
                [
                    "the cluster's nodes differ, so their numbers cannot be one testbed's:",
                    *differences,
                    "Choose one kind of node with --ray-label KEY=VALUE, and give each kind its own --testbed",
                ]
            )
        )
