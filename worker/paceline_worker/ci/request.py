"""What the command line asks to be measured, before a commit's settings have had their say."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from paceline.errors import PacelineError
from paceline_worker.checkouts.sides import Side, revision_side
from paceline_worker.checkouts.workspace import Setup
from paceline_worker.ci.finding import find_suites
from paceline_worker.ci.shares import job_digest
from paceline_worker.declaration import Declaration
from paceline_worker.display.terminal import note
from paceline_worker.harnesses.suites import SuiteFinder
from paceline_worker.measuring.harness import Suite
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

    @property
    def digest(self) -> str:
        """Equal for the attempts of one job, and for its shards."""
        return job_digest(
            self.arguments, self.finder.harness, self.finder.args, self.plan.patterns, str(self.setup.cwd)
        )

    def suite_named(self, argument: str, tops: Sequence[Path]) -> Suite | None:
        """The suite that it would mean there, if any. Nothing is said of it."""
        with contextlib.suppress(PacelineError):
            return self.finder.find(argument, tops, self.setup.cwd, lambda _: None)
        return None

    def declared(self, settings: FileSettings, top: Path) -> dict[str, Declaration]:
        """Where no suite is named or declared, those that are found stand for declarations."""
        return settings.suites or ({} if self.arguments else find_suites(top))

    def under(self, settings: FileSettings, top: Path) -> "Request":
        """With these settings, and with all of their suites if it names none."""
        declared = self.declared(settings, top)
        if not (self.arguments or declared):
            raise PacelineError("no suite is named, declared or found here: name one, or run `paceline init`")
        return replace(
            self,
            arguments=self.arguments or list(declared),
            finder=replace(self.finder, declared=declared),
            plan=replace(self.plan, policy=settings.policy),
            setup=replace(self.setup, project_build=settings.build, import_path=settings.import_path),
        )
