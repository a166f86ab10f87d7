"""Runs `paceline ab` beside a bursty neighbour, on a project of ten operations or in any clone."""

import contextlib
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.repository import commit_all
from paceline.wire import ResultFile

HERE = Path(__file__).parent
NAMES = "add_small mul_large sum matmul softmax layer_norm conv2d index_select sort cat".split()  # noqa: SIM905
AB_ON_OPERATIONS = ("HEAD~", "HEAD", "operations.py")
FLOOR = 0.01  # Of the operations' project.
_USUAL_REPEATS = 100
# The head has the second: an edit of code that every benchmark runs, and that costs nothing.
_REPEAT = (
    "def repeat(operation, times):\n    for _ in range(times):\n        operation()\n",
    "def repeat(call, count):\n    rounds = range(count)\n    for _round in rounds:\n        call()\n",
)


class Trial(NamedTuple):
    comparison: dict[str, Any]
    file: ResultFile
    seconds: float


def run_ab(folder: Path, arguments: Sequence[str]) -> Trial:
    with tempfile.TemporaryDirectory() as scratch, _neighbour():
        out = Path(scratch, "out.json")
        command = [
            sys.executable,
            "-m",
            "paceline",
            "ab",
            *arguments,
            "--json",
            "--no-upload",
            "--no-explain",
            f"--out={out}",
        ]
        start = time.monotonic()
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        seconds = time.monotonic() - start
        if done.returncode not in (0, 1):
            raise RuntimeError(done.stderr)
        return Trial(json.loads(done.stdout), ResultFile.model_validate_json(out.read_bytes()), seconds)


@contextlib.contextmanager
def operations(slowdowns: Mapping[str, int]) -> Iterator[Path]:
    """A repository whose head repeats these operations so many percent more often."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        shutil.copy(HERE / "operations.py", folder)
        (folder / "paceline.toml").write_text(f"[policy]\nfloor = {FLOOR}\n")
        for repeat, extra in zip(_REPEAT, ({}, slowdowns), strict=True):
            repeats = {name: _USUAL_REPEATS + extra.get(name, 0) for name in NAMES}
            (folder / "project.py").write_text(f"REPEATS = {repeats}\n{repeat}")
            commit_all(folder, "Set the repeats")
        yield folder


@contextlib.contextmanager
def _neighbour() -> Iterator[None]:
    command = [sys.executable, "-P", str(HERE / "neighbour.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):
        yield
