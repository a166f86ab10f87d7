"""Watches whether a benchmark runs any of the functions that differ between the sides. It is off while timing.

A changed function that runs once, as in a fixture or behind a cache, may leave something for later benchmarks. So those
that run or name one of its callers *may* be touched. So may any whose work cannot be followed.
"""

from __future__ import annotations

import contextlib
import inspect
import os
import resource
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from .target import Target

SERVER_THREAD = "paceline"
_MOST_CALLS, _MOST_SECONDS = 1000, 1.0  # Of the watched calls, among which a rare branch has to show.
_BRIEF_SECONDS = 0.05  # For calls that are too slow for that.
_MOST_BLAMES = 20  # For one caller and callee. Walking the stack at each call of a hot function would take minutes.
_FINDS_SOURCE = inspect.findsource.__code__  # TorchScript and Triton run a function's text, and never the function.
_COMPILED_CALLS = ("compile_wrapper", "_fn")  # torch.compile runs its bytecode, and would compile our tracer too.


class Watch:
    def __init__(self, checkout: str, functions: dict[str, list[tuple[str, int, int]]]) -> None:
        """`functions` has the name, the first line and the last of each changed function, by file."""
        self._checkout, self._functions = checkout + os.sep, functions
        self._imported: list[str] = []  # Of those files.
        self._names: set[str] = set()  # Of their changed functions. Until there is one, nothing is traced.
        self._is_on, self._is_blind = True, False
        self._carriers: set[CodeType] = set()  # They called changed code once, and may hold on to what it gave.
        self._carrier_names: set[str] = set()
        self._reached: set[tuple[str, int, str]] = set()  # The changed code that has run, for any benchmark.
        self._begin()

    def importing(self, file: str) -> None:
        if file in self._functions and file not in self._imported:
            self._imported.append(file)
            self._names.update(name for name, _, _ in self._functions[file])
            self._is_blind |= not self._is_on or threading.current_thread() is not threading.main_thread()
            if self._is_on:
                self.resume()

    def begin(self) -> None:
        """What runs from now on belongs to the next benchmark."""
        for code in self._once - self._always:
            self._carriers.add(code)
            self._carrier_names.update(() if code.co_name.startswith(("__", "<")) else [code.co_name])
        self._begin()
        self.resume()

    def _begin(self) -> None:
        self._ran = self._may_have = self._is_steady = False
        self._seen: dict[int, CodeType] = {}  # By `id`, since hashing code is slow.
        self._blames: Counter[tuple[int, int]] = Counter()
        self._once: set[CodeType] = set()  # The callers of changed code, before the benchmark's own calls,
        self._always: set[CodeType] = set()  # and within them.
        self._children = _children_so_far()

    def resume(self) -> None:
        self._is_on = True
        if self._names:
            sys.settrace(self._on_call)

    def pause(self) -> None:
        self._is_on = False
        if self._names:
            sys.settrace(None)

    def lose_sight(self) -> None:
        """The benchmark rests on work that was not watched."""
        self._may_have |= bool(self._names)

    def uses(self, fixtures: Iterable[str]) -> None:
        """The benchmark rests on these, which may have run for an earlier one."""
        self._may_have |= not self._carrier_names.isdisjoint(fixtures)

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        self.resume()
        try:
            yield
        finally:
            self.pause()

    def follow(self, target: Target, number: int | None) -> None:
        """Watch the benchmark's own calls, in blocks of `number` if the suite has fixed that."""
        if not self._names:
            return
        began = time.monotonic()
        self._is_steady, self._seen, self._blames, calls = True, {}, Counter(), 0
        with self.watching():
            while calls < _MOST_CALLS and not (self._ran and calls):
                size = number or min(calls, _MOST_CALLS - calls) or 1
                target.time_block(size)
                calls += size
                if (spent := time.monotonic() - began) > _BRIEF_SECONDS and spent / calls > _MOST_SECONDS / _MOST_CALLS:
                    break

    def report(self) -> dict[str, Any]:
        has_threads = any(one.name != SERVER_THREAD for one in threading.enumerate() if one != threading.main_thread())
        is_hidden = self._is_blind or (bool(self._names) and (has_threads or "numba" in sys.modules))
        has_children = _children_so_far() != self._children or _has_live_children()
        return {
            "ran": self._ran,
            "may_have": self._may_have or is_hidden or has_children,
            "watched": self._imported,
            "reached": list(self._reached),
        }

    def _on_call(self, frame: FrameType, _event: str, _argument: object) -> None:
        code = frame.f_code
        if id(code) in self._seen:
            return
        if self._is_changed(code):
            self._ran = True
            self._reached.add((code.co_filename, code.co_firstlineno, code.co_name))
            self._blame(frame)
        elif code is _FINDS_SOURCE:
            if _file_of(frame.f_locals.get("object")) in self._imported:
                self._suspect(frame)
        elif code.co_name in _COMPILED_CALLS and code.co_filename.endswith("_dynamo/eval_frame.py"):
            self._suspect(frame)
            sys.settrace(None)
        elif code is threading.Thread.start.__code__ or self._may_lead_to_change(code):
            self._suspect(frame)
        else:
            self._may_have |= self._may_hand_over_change(code)
            self._seen[id(code)] = code

    def _is_changed(self, code: CodeType) -> bool:
        spans = self._functions.get(code.co_filename, ())
        return code.co_name != "<module>" and any(first <= code.co_firstlineno <= last for _, first, last in spans)

    def _may_lead_to_change(self, code: CodeType) -> bool:
        if not self._is_projects(code):
            return False
        if code in self._carriers or not self._carrier_names.isdisjoint(code.co_names + code.co_varnames):
            return True
        # It may call it more rarely than is watched. A Timer's statement also holds the names of its setup.
        return self._is_steady and bool(self._changes_named_in(code))

    def _may_hand_over_change(self, code: CodeType) -> bool:
        """A setup may register a changed function as a hook, which is then called rarely and under another name."""
        return code.co_name != "<module>" and any(not name.startswith("__") for name in self._changes_named_in(code))

    def _changes_named_in(self, code: CodeType) -> set[str]:
        return self._names.intersection(code.co_names) if code.co_filename.startswith(self._checkout) else set()

    def _is_projects(self, code: CodeType) -> bool:
        return code.co_filename.startswith((self._checkout, "<timeit"))

    def _suspect(self, frame: FrameType) -> None:
        self._may_have = True
        self._blame(frame)

    def _blame(self, frame: FrameType) -> None:
        call = id(frame.f_code), id(frame.f_back and frame.f_back.f_code)
        self._blames[call] += 1
        if self._blames[call] > _MOST_BLAMES:
            return
        stack = list(filter(self._is_projects, _stack(frame)))
        (self._always if self._is_steady else self._once).update(stack)
        # What runs during an import can leave its mark anywhere.
        self._is_blind |= any(code.co_name == "<module>" for code in stack)


def _stack(frame: FrameType | None) -> Iterator[CodeType]:
    while frame:
        yield frame.f_code
        frame = frame.f_back


def _file_of(thing: Any) -> str | None:
    try:
        return inspect.getfile(thing)
    except (TypeError, OSError):
        return None


def _children_so_far() -> int:
    """A number that grows whenever a child process ends."""
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt


def _has_live_children() -> bool:
    """multiprocessing's resource tracker does not count: making a lock starts it, and it runs no one's code."""
    tracker = getattr(sys.modules.get("multiprocessing.resource_tracker"), "_resource_tracker", None)
    if lists := list(Path("/proc/self/task").glob("*/children")):
        with contextlib.suppress(OSError):
            return any(int(pid) != getattr(tracker, "_pid", None) for one in lists for pid in one.read_text().split())
    if not hasattr(os, "waitid"):  # As on macOS before Python 3.13.
        multiprocessing = sys.modules.get("multiprocessing")
        return bool(multiprocessing and multiprocessing.active_children())
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True
