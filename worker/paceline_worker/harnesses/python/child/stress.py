"""Runs a benchmark from many threads for a set time. Each thread runs the setup once, beforehand."""

from __future__ import annotations

import bisect
import contextlib
import itertools
import math
import threading
import time
from array import array
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from .cuda import synchronise
from .target import Target, loaded_torch


def _modes_of_this_thread(gpus: Sequence[int]) -> list[Callable[[], Any]]:
    """What makes another thread run as this one would, since torch keeps these for each thread apart."""
    if not (torch := loaded_torch()):
        return []
    modes: list[Callable[[], Any]] = [
        partial(_using_threads, torch, torch.get_num_threads()),
        partial(torch.inference_mode, torch.is_inference_mode_enabled()),
        partial(torch.set_grad_enabled, torch.is_grad_enabled()),
    ]
    for device in filter(torch.is_autocast_enabled, ("cpu", "cuda")):
        modes.append(partial(torch.autocast, device, torch.get_autocast_dtype(device)))
    if gpus:
        stream = torch.cuda.current_stream()
        modes += [partial(torch.cuda.device, stream.device), partial(torch.cuda.stream, stream)]
    return modes


@contextlib.contextmanager
def _using_threads(torch: Any, count: int) -> Iterator[None]:
    torch.get_num_threads()  # A thread's first question sets OpenMP up, which would undo what comes next.
    torch.set_num_threads(count)
    yield


class StressRun:
    def __init__(self, target: Target, threads: int, seconds: int, gpus: Sequence[int]) -> None:
        self._target, self._seconds, self._gpus = target, seconds, gpus
        self._modes = _modes_of_this_thread(gpus)
        self._latencies = [array("d") for _ in range(threads)]
        self._timelines = [[0] * seconds for _ in range(threads)]
        self._ends: list[float] = []
        self._errors: list[BaseException] = []
        self._start = 0.0
        self._ready = threading.Barrier(threads + 1, action=self._note_start)
        self._threads = [threading.Thread(target=self._work, args=(i,), daemon=True) for i in range(threads)]
        try:
            for thread in self._threads:
                thread.start()
            self._ready.wait()
        except threading.BrokenBarrierError:
            self._join()
        except BaseException:
            self._ready.abort()
            raise

    def completed_in(self, second: int) -> int:
        """Wait for that second of the run to pass, and count the operations that ended in it."""
        time.sleep(max(0.0, self._start + second + 1 - time.perf_counter()))
        if self._errors:
            self._join()
        return sum(timeline[second] for timeline in self._timelines)

    def finish(self, edges: list[float]) -> dict[str, Any]:
        self._join()
        latencies = sorted(itertools.chain.from_iterable(self._latencies))
        bounds = [0, *(bisect.bisect_right(latencies, edge) for edge in edges), len(latencies)]
        return {
            "throughput": len(latencies) / (max(self._ends) - self._start),
            "p50": latencies[math.ceil(len(latencies) * 0.5) - 1],
            "p99": latencies[math.ceil(len(latencies) * 0.99) - 1],
            "counts": [bounds[bucket + 1] - bounds[bucket] for bucket in range(len(edges) + 1)],
            "timeline": [sum(timeline[second] for timeline in self._timelines) for second in range(self._seconds)],
        }

    def _note_start(self) -> None:
        self._start = time.perf_counter()

    def _join(self) -> None:
        for thread in self._threads:
            thread.join()
        if self._errors:
            raise self._errors[0]

    def _work(self, thread: int) -> None:
        try:
            with contextlib.ExitStack() as stack:
                for mode in self._modes:
                    stack.enter_context(mode())
                self._target.drive(self._iterations(thread))
        except BaseException as error:  # noqa: BLE001  `_join` raises it.
            self._errors.append(error)
            self._ready.abort()

    def _iterations(self, thread: int) -> Iterator[None]:
        latencies, timeline = self._latencies[thread], self._timelines[thread]
        self._ready.wait()
        while not self._errors:
            began = time.perf_counter()
            yield
            synchronise(self._gpus)
            ended = time.perf_counter()
            latencies.append(ended - began)
            if (second := int(ended - self._start)) >= self._seconds:
                self._ends.append(ended)
                return
            timeline[second] += 1
