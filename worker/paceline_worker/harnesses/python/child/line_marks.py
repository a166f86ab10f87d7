"""Gives the events of torch's profiler their Python lines.

The profiler knows functions and not lines. So a tracer leaves a mark among its events at each line, and an event
belongs to the last mark before it.
"""

from __future__ import annotations

import sys
from types import CodeType, FrameType
from typing import Any

import torch

MARK = "paceline line "  # A line's number follows.
ROOT = -1  # The number of the loop that makes the calls.
_MOST_MARKS = 150_000  # About a second's worth.


class LineMarks:
    def __init__(self) -> None:
        self._lines: dict[tuple[int, str, int, str], int] = {}  # Numbers each line, as reached from its caller's.
        self._current = ROOT
        self._marks = 0

    def __enter__(self) -> None:
        if dynamo := sys.modules.get("torch._dynamo.eval_frame"):  # Within a compiled function it would compile us.
            code = LineMarks._on_call.__code__
            for own in (code, *(inner for inner in code.co_consts if isinstance(inner, CodeType))):
                dynamo.skip_code(own)
        self._current = ROOT
        sys.settrace(self._on_call)

    def __exit__(self, *_: object) -> None:
        sys.settrace(None)

    @property
    def is_spent(self) -> bool:
        """Whether it has given up, so that the last mark says nothing about what followed."""
        return self._marks > _MOST_MARKS

    def stacks(self) -> dict[int, list[tuple[str, int, str]]]:
        """Each numbered line with its callers, the outermost first."""
        stacks: dict[int, list[tuple[str, int, str]]] = {ROOT: []}
        for (caller, file, line, name), number in self._lines.items():
            stacks[number] = [*stacks[caller], (file, line, name)]
        return stacks

    def _on_call(self, frame: FrameType, _event: str, _argument: object) -> Any:
        caller, code, lines = self._current, frame.f_code, self._lines
        name = getattr(code, "co_qualname", code.co_name)

        def on_line(frame: FrameType, event: str, _argument: object) -> Any:
            line = (caller, code.co_filename, frame.f_lineno or 0, name)
            self._current = caller if event == "return" else lines.setdefault(line, len(lines))
            self._marks += 1
            if self._marks > _MOST_MARKS:
                sys.settrace(None)
            with torch._C._profiler._RecordFunctionFast(f"{MARK}{self._current}"):
                return on_line

        return on_line(frame, "line", None)
