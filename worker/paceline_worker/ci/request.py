"""What the command line asks to be measured, before a commit's settings have had their say."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from paceline.errors import PacelineError
from paceline_worker.checkouts.sides import Side, revision_side
from paceline_worker.checkouts.workspace import Setup
from paceline_worker.ci.finding import find_suites
from paceline_worker.display.terminal import note
from paceline_worker.harnesses.suites import SuiteFinder
from paceline_worker.measuring.plan import Plan
from paceline_worker.settings import FileSettings


@dataclass(frozen=True)
class Request:
    top: Path  # Of the working tree.
    arguments: Sequence[str]  # Each a SUITE.
    finder: SuiteFinder
    plan: Plan
    setup: Setup
    python: str

    @contextlib.contextmanager
    def side(self, revision: str) -> Iterator[Side]:
        with revision_side(self.top, revision, note) as side:
            yield replace(side, python=self.python)

    def under(self, settings: FileSettings, *sides: Side) -> "Request":
        """With these settings. If no suite is named, it has the declared ones, else those that the sides hold."""
        declared = settings.suites
        if not (self.arguments or declared):
            declared = {
                name: one for side in reversed(sides) if side.folder for name, one in find_suites(side.folder).items()
            }
            if not declared:
                raise PacelineError("no suite is named, declared or found here: name one, or run `paceline init`")
        return replace(
            self,
            arguments=self.arguments or list(declared),
            finder=replace(self.finder, declared=declared),
            plan=replace(self.plan, policy=settings.policy),
            setup=replace(self.setup, project_build=settings.build, import_path=settings.import_path),
        )
