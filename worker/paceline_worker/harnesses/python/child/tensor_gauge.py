"""Counts the blocks of torch's allocators, on the CPU and on CUDA, even those that only an autograd graph holds."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import torch
from torch.autograd import profiler

from .line_marks import MARK, ROOT, LineMarks
from .target import collection_paused

_CALLS_AT_ONCE = 256  # The profiler keeps every event until it is stopped.
_autograd: Any = torch.autograd
_profiler: Any = torch._C._profiler


class TensorGauge:
    """It goes by addresses. The profiler misses what another thread frees, but sees that address being used again."""

    def __init__(self) -> None:
        self._blocks: dict[int, tuple[Any, int]] = {}  # By address: the allocation, and the number of its line.
        self._marks: LineMarks | None = None
        self._is_recording = False

    def __enter__(self) -> None:
        recording: Any = profiler.profile(profile_memory=True, use_kineto=True)
        options = recording.config(), recording.kineto_activities
        _autograd._prepare_profiler(*options)
        # Operators would double the cost, but marks are recorded only with them.
        _autograd._enable_profiler(*options, set() if self._marks else {_profiler.RecordScope.USER_SCOPE})
        self._is_recording = True

    def __exit__(self, *_: object) -> None:
        if not self._is_recording:
            return
        self._is_recording, line = False, ROOT
        since_mark: list[int] = []
        for event in sorted(_flat(_autograd._disable_profiler().experimental_event_tree()), key=_start):
            if event.tag != _profiler._EventType.Allocation:
                if event.name.startswith(MARK):
                    line, since_mark = int(event.name[len(MARK) :]), []
            elif (block := event.extra_fields).alloc_size > 0:
                self._blocks[block.ptr] = block, line
                since_mark.append(block.ptr)
            else:
                self._blocks.pop(block.ptr, None)
        for address in since_mark if self._marks and self._marks.is_spent else ():
            self._blocks.pop(address, None)

    def calls(self, number: int) -> Iterator[None]:
        if self._marks:
            with self._marks:
                while number and not self._marks.is_spent:
                    number -= 1
                    yield
            return
        for done in range(0, number, _CALLS_AT_ONCE):
            if done:
                self._catch_up()
            yield from itertools.repeat(None, min(number - done, _CALLS_AT_ONCE))

    def held(self) -> int:
        self._catch_up()
        return sum(block.alloc_size for block, _ in self._blocks.values())

    def blocks(self) -> Counter[tuple[str, Hashable, tuple[tuple[str, int, str], ...]]]:
        self._catch_up()
        stacks = self._marks.stacks() if self._marks else {ROOT: []}
        found: Counter[tuple[str, Hashable, tuple[tuple[str, int, str], ...]]] = Counter()
        for block, line in self._blocks.values():
            found[block.device.type, block.alloc_size, tuple(stacks[line])] += block.alloc_size
        return found

    def trace_stacks(self) -> None:
        self.__exit__()
        self._blocks, self._marks = {}, LineMarks()
        self.__enter__()

    def _catch_up(self) -> None:
        with collection_paused():  # Nothing may be freed unseen.
            self.__exit__()
            self.__enter__()


def _flat(events: Iterable[Any]) -> Iterator[Any]:
    for event in events:
        yield event
        yield from _flat(event.children)


def _start(event: Any) -> int:
    return int(event.start_time_ns)
