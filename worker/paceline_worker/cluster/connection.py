"""Runs tasks on a Ray cluster. Ray places them, queues them and repeats those whose node is lost."""

import contextlib
import logging
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import ray
from ray.exceptions import NodeDiedError, RayError, RayTaskError, TaskUnschedulableError, WorkerCrashedError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from paceline.errors import PacelineError
from paceline.text import plural
from paceline_worker.cluster.nodes import Facts, Node, check_nodes, eligible_nodes, own_facts
from paceline_worker.cluster.target import RayTarget
from paceline_worker.display.terminal import note

Load = TypeVar("Load")
Share = TypeVar("Share")
Answer = TypeVar("Answer")

RETRIES = 3
CONNECT_TIMEOUT = 30.0
REPLACEMENT_TIMEOUT = 300.0  # For an autoscaler to bring a node, once all are lost. Ray would wait for ever.
_POLL_INTERVAL = 2.0
_NEEDS = "Every node needs the same versions of Python, Ray and Paceline as this host, and what the suite needs"


@contextlib.contextmanager
def connect(target: RayTarget) -> Iterator["Cluster"]:
    _join(target.address)
    try:
        yield Cluster(target)
    except (RayError, ConnectionError) as error:
        raise _explained(error, target.address) from None
    finally:
        ray.shutdown()  # Ray then ends our unfinished tasks.


class Cluster:
    def __init__(self, target: RayTarget) -> None:
        self._target = target
        facts_of = _ask_facts(self._eligible())
        if not facts_of:
            wanted = ["a GPU" if target.by_gpu else "a CPU", *map("=".join, target.labels.items())]
            raise PacelineError(f"no node of the Ray cluster at {target.address} has {' and '.join(wanted)}")
        check_nodes(facts_of, target.by_gpu)
        self._nodes = set(facts_of)
        self._claim = next(iter(self._nodes)).claim(target.by_gpu)
        self._staffed_at = time.monotonic()
        self.capacity = sum(node.capacity(target.by_gpu) for node in self._nodes)  # How many tasks can run at once.
        note(f"Ray: {plural(len(self._nodes), 'node')}, for {plural(self.capacity, 'task')} at a time")

    def send(self, load: Load) -> "ray.ObjectRef[Load]":
        """Each node fetches it once, however many tasks use it."""
        return ray.put(load)

    def answers(
        self, task: Callable[[Load, Share], Answer], load: "ray.ObjectRef[Load]", shares: Sequence[Share]
    ) -> Iterator[tuple[int, Answer]]:
        """Each share's position and answer as it is ready: once, however often Ray had to start its task."""
        options: dict[str, Any] = {"max_retries": RETRIES, "label_selector": dict(self._target.labels), **self._claim}
        remote: Any = ray.remote(task).options(**options)
        pending = {remote.remote(load, share): position for position, share in enumerate(shares)}
        while pending:
            ready, _ = ray.wait(list(pending), timeout=_POLL_INTERVAL)
            self._watch_nodes()
            for reference in ready:
                yield pending.pop(reference), ray.get(reference)

    def _eligible(self) -> list[Node]:
        return eligible_nodes(ray.nodes(), self._target.by_gpu, self._target.labels)  # type: ignore[no-untyped-call]

    def _watch_nodes(self) -> None:
        alive = set(self._eligible())
        for node in self._nodes - alive:
            note(f"Ray: lost node {node.name}; what it was measuring starts again on another")
        self._nodes = alive
        if any(node.cpus >= self._claim["num_cpus"] and node.gpus >= self._claim["num_gpus"] for node in alive):
            self._staffed_at = time.monotonic()
        elif time.monotonic() - self._staffed_at > REPLACEMENT_TIMEOUT:
            raise PacelineError(f"the Ray cluster lost all its nodes, and gained none in {REPLACEMENT_TIMEOUT:g} s")


def _join(address: str) -> None:
    """In a thread, because `ray.init` has no time limit."""
    failures: list[Exception] = []

    def join() -> None:
        try:
            ray.init(address, include_dashboard=False, log_to_driver=False, logging_level=logging.ERROR)
        except Exception as error:  # noqa: BLE001
            failures.append(error)

    thread = threading.Thread(target=join, daemon=True)
    with warnings.catch_warnings(action="ignore"):
        thread.start()
        thread.join(CONNECT_TIMEOUT)
    # Ray has put a native handler before ours, which prints a stack and aborts us in the middle of cleaning up.
    signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGTERM))
    if thread.is_alive() or failures:
        cause = failures[0] if failures else f"no answer within {CONNECT_TIMEOUT:g} s"
        raise PacelineError(
            f"cannot join a Ray cluster at {address}: {cause}\n"
            "On a node of the cluster give HOST:PORT (usually 6379), and elsewhere ray://HOST:PORT (usually 10001)"
        )


def _ask_facts(nodes: Sequence[Node]) -> dict[Node, Facts]:
    """Holds no CPU, so that a busy node answers too. A node that is lost meanwhile is left out."""
    ask = ray.remote(own_facts)
    asked = {
        node: ask.options(num_cpus=0, scheduling_strategy=NodeAffinitySchedulingStrategy(node.id, soft=False)).remote(
            node.gpus > 0
        )
        for node in nodes
    }
    facts_of = {}
    for node, reference in asked.items():
        try:
            facts_of[node] = ray.get(reference)
        except (NodeDiedError, TaskUnschedulableError):
            continue
        except RayTaskError as error:
            raise PacelineError(f"node {node.name} cannot run Paceline: {_last_line(error)}\n{_NEEDS}") from None
    return facts_of


def _explained(error: Exception, address: str) -> PacelineError:
    if isinstance(error, RayTaskError):
        if isinstance(error.cause, PacelineError):
            return PacelineError(str(error.cause))
        return PacelineError(f"a task failed on the Ray cluster: {error}")
    if isinstance(error, NodeDiedError | WorkerCrashedError):
        return PacelineError(f"a task lost its node or its process {RETRIES + 1} times: {_last_line(error)}")
    return PacelineError(f"the Ray cluster at {address} failed: {error}")


def _last_line(error: Exception) -> str:
    return str(error).strip().rpartition("\n")[2]
