"""A command line that runs Python: which packages it imports, and where its time goes."""

import json
import re
import shlex
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from paceline.causes.profile import Function, Profile, Stack
from paceline.text import last_line
from paceline_worker.harnesses.tools.harness import ToolHarness
from paceline_worker.harnesses.tools.profiles import ProfileError
from paceline_worker.harnesses.tools.shell import command_line, programs_in
from paceline_worker.host.packages import PRINT_PATH
from paceline_worker.host.processes import Finished, run_command
from paceline_worker.measuring.tally import HEAD
from paceline_worker.profiling import py_spy
from paceline_worker.profiling.python_frames import PythonFrames, RawFrame

LISTS_IMPORTS = {"PYTHONPROFILEIMPORTTIME": "1"}
SECONDS = 3.0  # Of sampling, for one side.

_PYTHON = re.compile(r"python[\d.]*t?")
_SCRIPT = re.compile(rb"#!.*python|#!/bin/sh\n'''exec' .*python")  # The second is pip's, for a long path.
_IMPORTED = re.compile(rb"^import time:.*\| *(\S+(?: package)?)\n", re.MULTILINE)
_MOST_FAILURES = 3  # In a row, to sample a process that may end before py-spy has found it.


class PythonCommand:
    def __init__(self, harness: ToolHarness) -> None:
        self._harness, self._line = harness, command_line(harness.suite)
        self._frames = PythonFrames(harness.workspaces)
        # Each program that is Python or one of its scripts, by its place in the line.
        self.programs = {at: word for at, word in programs_in(self._line) if self._is_python(word)}

    def take_imports(self, done: Finished) -> Finished:
        """Record the packages of a run of the head with `LISTS_IMPORTS`, and give what it would else have printed."""
        python = next((word for word in self.programs.values() if _PYTHON.fullmatch(Path(word).name)), "python")
        harness, line = self._harness, shlex.join([python, "-c", PRINT_PATH])
        asked = run_command(line, harness.cwd(HEAD), harness.environment(HEAD), harness.context.plan.hang_timeout)
        if not asked.failure and (path := asked.stdout.rstrip().rpartition(b"\n")[2]).startswith(b"["):
            modules = [name.decode(errors="replace") for name in _IMPORTED.findall(done.stderr)]
            harness.record_packages(modules, json.loads(path))
        return replace(done, stderr=_IMPORTED.sub(b"", done.stderr))

    def profiles(self, costs: Sequence[float], seconds: float, waits: bool, idle: bool) -> list[Profile]:
        """With `idle`, of its wall time. One that `waits` is not stopped for each sample, which would shorten waits."""
        seen = [self._sample(side, seconds, waits, idle) for side in self._harness.sides]
        sampled = [stacks.total() / runs / py_spy.RATE for stacks, runs in seen]
        # The interpreter's start and exit have no frames. They are taken to be the same on both sides.
        unseen = max(0, min(cost - own for cost, own in zip(costs, sampled, strict=True)))
        if not seen[HEAD][0]:
            raise ProfileError("it ends before py-spy can take a sample")
        return [
            Profile.of(
                py_spy.NAME,
                {stack: (cost - unseen) * count / stacks.total() for stack, count in stacks.items() if stack}
                | {(): unseen + (cost - unseen) * (stacks[()] / stacks.total() if stacks else 1)},
                max(1, round(runs * cost * py_spy.RATE)),
            )
            for cost, (stacks, runs) in zip(costs, seen, strict=True)
        ]

    def edits_in_reach(self) -> list[Function]:
        """All of the head's changed functions and constants, unless anything but Python has changed too."""
        difference, folder = self._frames.difference, self._harness.workspaces[HEAD].folder
        if not (difference and folder):
            return []
        if any(path.suffix != ".py" and difference.may_be_used(path, ()) for path in difference.files):
            return []
        files = [str(folder / path) for path in difference.files if path.suffix == ".py"]
        return [function for file in files for function in self._frames.edited_functions(HEAD, file)]

    def _is_python(self, word: str) -> bool:
        if _PYTHON.fullmatch(Path(word).name):
            return True
        name = str(self._harness.cwd(HEAD) / word) if "/" in word else word
        if not (program := shutil.which(name, path=self._harness.environment(HEAD)["PATH"])):
            return False
        with Path(program).open("rb") as file:
            return bool(_SCRIPT.match(file.read(1024)))

    def _sample(self, side: int, seconds: float, waits: bool, idle: bool) -> tuple[Counter[Stack], int]:
        """The samples of as many runs as fit, and the number of those."""
        stacks: Counter[Stack] = Counter()
        began, runs, failures = time.monotonic(), 0, 0
        while not runs or (time.monotonic() - began) * (1 + 1 / runs) < seconds:
            found, done = self._run(side, waits, idle)
            failures = 0 if found is not None else failures + 1
            if failures == _MOST_FAILURES or (failures and not runs and time.monotonic() - began > seconds):
                raise py_spy.CannotSampleError(
                    f"py-spy cannot read the command's process ({last_line(done.tail)}). It needs a command that lasts "
                    "50 ms, root on macOS, and ptrace to be allowed on Linux"
                )
            if found is not None:
                runs += 1
                for frames, count in found.items():
                    if (stack := self._stack(side, frames)) is not None:
                        stacks[stack] += count
        return stacks, runs

    def _run(self, side: int, waits: bool, idle: bool) -> tuple[py_spy.RawStacks | None, Finished]:
        with tempfile.TemporaryDirectory(dir=self._harness.context.scratch) as folder:
            line = self._line
            for at in sorted(self.programs, reverse=True):
                spy = py_spy.record_command(Path(folder, f"{at}.json"), stops=not waits, idle=idle)
                line = f"{line[:at]}{_without_its_own_output(spy)} {line[at:]}"
            done = self._harness.run(side, line, self._harness.context.plan.hang_timeout)
            # py-spy may fail after it has written, when it finds that the process has gone.
            if not (written := [file for file in Path(folder).iterdir() if file.stat().st_size]):
                return None, done
            return sum(map(py_spy.read_stacks, written), py_spy.RawStacks()), done

    def _stack(self, side: int, frames: tuple[RawFrame, ...]) -> Stack | None:
        """From the project's first function, and without the machinery of imports. None for a library's own thread."""
        cwd = self._harness.cwd(side)
        own = [(str(cwd / file), line, name) for file, line, name in frames if not file.startswith("<")]
        stack = self._frames.stack(side, own)
        first = next((at for at, frame in enumerate(stack) if frame.function.kind == "project"), None)
        is_thread = bool(frames) and frames[0][2] == "_bootstrap"
        return None if first is None and is_thread else stack[first:]


def _without_its_own_output(spy: Sequence[str]) -> str:
    """To be followed by a command, whose output may go to a file or a pipe that py-spy must not print into."""
    restoring = shlex.join(["/bin/sh", "-c", 'exec "$@" >&9 9>&-', "sh"])
    return shlex.join(["/bin/sh", "-c", f'exec {shlex.join(spy)} -- {restoring} "$@" 9>&1 >/dev/null', "sh"])
