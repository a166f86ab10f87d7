"""Building a side: once for each checkout and build, with the result kept in the cache."""

import contextlib
import hashlib
import json
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from paceline.errors import PacelineError
from paceline_worker.checkouts.cache import Cache
from paceline_worker.checkouts.overlay import lay_over, remove
from paceline_worker.checkouts.sides import Side
from paceline_worker.host.processes import run_command
from paceline_worker.host.secrets import publishable, without_credentials


class BuildError(PacelineError):
    """A build command failed or ran out of time. The message ends with its output, and is fit to publish."""

    def __init__(self, message: str, sha: str | None = None) -> None:
        super().__init__(message)
        self.sha = sha


class BuildStep(NamedTuple):
    command: str  # For the shell.
    cwd: Path = Path()  # Within the checkout.


@dataclass(frozen=True)
class Build:
    steps: Sequence[BuildStep]
    timeout: float  # Seconds for each step.
    note: Callable[[str], None]

    def cached(
        self, side: Side, overlay: Mapping[Path, Path], cache: Cache, stale: Sequence[Path] = ()
    ) -> contextlib.AbstractContextManager[Path]:
        """The folder that holds the side, built with `overlay` laid over it and without the `stale` files.

        Entering it may raise `BuildError`.
        """
        source = side.folder
        assert source

        def fill(folder: Path) -> None:
            shutil.copytree(source, folder, symlinks=True)
            remove(folder, stale)
            lay_over(folder, overlay)
            self.run(side, folder)

        edits = sorted((str(name), hashlib.sha256(file.read_bytes()).hexdigest()) for name, file in overlay.items())
        recipe = json.dumps([side.key, side.python, self.steps, edits, *sorted(stale)], default=str)
        return cache.entry(hashlib.sha256(recipe.encode()).hexdigest()[:24], fill)

    def run(self, side: Side, folder: Path) -> None:
        """Build the side's files in `folder`."""
        sha = side.commit.sha if side.commit else None
        if self.steps:
            self.note(f"Building {side.name}")
        for command, cwd in self.steps:
            if not (folder / cwd).is_dir():
                raise BuildError(f"{side.name} has no folder {cwd} to build in", sha)
            done = run_command(command, folder / cwd, command_environment(side.python), self.timeout)
            if done.failure:
                message = f"the build of {side.name} {done.failure}\n{done.tail}".strip()
                raise BuildError(publishable(message, folder), sha)


def command_environment(python: str) -> dict[str, str]:
    """The variables of a project's own command: no credentials, and `python` is the interpreter that measures."""
    environment = {name: value for name, value in without_credentials().items() if not name.startswith("GIT_")}
    environment["PATH"] = os.pathsep.join([str(Path(python).absolute().parent), *os.get_exec_path()])
    return environment
