"""Runs a command under perf, or under Callgrind where perf does not work."""

import shlex
import tempfile
from collections.abc import Callable
from pathlib import Path

from paceline_worker.harnesses.tools.harness import ToolHarness
from paceline_worker.harnesses.tools.profiles import ProfileError, Recording, checked
from paceline_worker.host.processes import Finished
from paceline_worker.profiling import callgrind, perf
from paceline_worker.profiling.py_spy import CannotSampleError
from paceline_worker.profiling.symbols import NativeStacks, check_binutils, symbolised

SECONDS = 2.0  # Of sampling, for one side.

_RATE = 1500  # Samples a second, and fewer for a long command: each is a copy of the stack.
_MOST_SAMPLES = 4000
_MOST_CALLGRIND_SECONDS = 30


class NativeRecorder:
    def __init__(self, harness: ToolHarness, how_to_add_lines: str) -> None:
        """Raises `CannotSampleError` when this host has no profiler that works."""
        self._harness, self._how_to_add_lines = harness, how_to_add_lines
        self._lacks_lines = False
        self._hindrance = perf.hindrance()
        if self._hindrance and (other := callgrind.hindrance()):
            raise CannotSampleError(f"{self._hindrance}, and {other}. On Linux, either one gives a profile")
        check_binutils()
        if self._hindrance:
            self._note(f"{self._hindrance}, so Callgrind's instructions stand in for time")

    @property
    def rate(self) -> int | None:
        """Samples a second of a brief command; None where instructions are counted."""
        return None if self._hindrance else _RATE

    def record(self, side: int, line: str, repeats: int, turn: float, run: Callable[[str], Finished]) -> Recording:
        """`run` runs a line for the shell where `line` belongs. A turn of that benchmark takes `turn` seconds."""
        with tempfile.TemporaryDirectory(dir=self._harness.context.scratch) as name:
            folder = Path(name)
            if not self._hindrance:
                rate = max(1, min(_RATE, round(_MOST_SAMPLES / turn)))
                loop = 'n=$2; while [ "$n" -gt 0 ]; do (eval "set --; $1") || exit; n=$((n - 1)); done'
                command = ["/bin/sh", "-c", loop, "sh", line, str(repeats)]
                checked(run(shlex.join([*perf.record_command(folder / "data", rate), *command])))
                stacks = perf.read_stacks(folder / "data")
            elif turn * callgrind.SLOWDOWN <= _MOST_CALLGRIND_SECONDS:
                checked(run(shlex.join([*callgrind.record_command(folder), "/bin/sh", "-c", line])))
                stacks = callgrind.read_stacks(folder)
            else:
                raise ProfileError(f"it would take too long under Callgrind, and {self._hindrance}")
        workspace = self._harness.workspaces[side]
        named = symbolised(stacks, [*filter(None, [workspace.folder]), *workspace.originals])
        self._check_lines(named)
        return Recording(callgrind.NAME if self._hindrance else perf.NAME, named, is_sampled=not self._hindrance)

    def _check_lines(self, stacks: NativeStacks) -> None:
        own = [frame for stack in stacks for frame in stack if frame.is_own]
        if own and not any(frame.line for frame in own) and not self._lacks_lines:
            self._lacks_lines = True
            self._note(f"without debug information, an inlined function counts as its caller: {self._how_to_add_lines}")

    def _note(self, text: str) -> None:
        self._harness.context.observer.note(f"{self._harness.suite.name}: {text}")
