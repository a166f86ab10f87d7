"""The suites that a worker offers. Each is checked at start-up, so that no job goes to a worker that cannot do it."""

import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path

from paceline.errors import PacelineError
from paceline_worker.checkouts.sides import revision_side
from paceline_worker.git import Repository
from paceline_worker.harnesses.suites import SuiteFinder, bundled_suites
from paceline_worker.jobs.repository import WorkerRepository
from paceline_worker.measuring.harness import Suite


def offered_suites(
    arguments: Sequence[str], finder: SuiteFinder, repository: WorkerRepository, note: Callable[[str], None]
) -> dict[str, str]:
    """What `finder` finds each suite by, under its name: the one that `paceline run` gives, unless it is NAME=SUITE."""
    offered: dict[str, str] = {}
    for argument in arguments:
        is_renamed = argument not in finder.declared and "=" in argument.partition("/")[0]
        name, _, given = argument.partition("=") if is_renamed else ("", "", argument)
        if Path(given).is_absolute() and Path(given).resolve().is_relative_to(repository.folder):
            given = str(Path(given).resolve().relative_to(repository.folder))
        with contextlib.ExitStack() as stack:
            suite = _find(given, finder, repository, stack, note)
            if lack := suite.harness.missing(suite):
                raise PacelineError(f"this worker cannot measure {given}: {lack}")
        is_whole_repository = given not in finder.declared and suite.path == suite.top
        name = name or (repository.name if is_whole_repository else suite.name)
        if offered.setdefault(name, given) != given:
            raise PacelineError(f"{offered[name]} and {given} would both be the suite {name}: write NAME={given}")
    return offered


def _find(
    given: str,
    finder: SuiteFinder,
    repository: WorkerRepository,
    stack: contextlib.ExitStack,
    note: Callable[[str], None],
) -> Suite:
    """The suite as the worker's clone has it, or else the last commit that had it."""
    declaration = finder.declared.get(given)
    place = (declaration.path or declaration.cwd or Path()) if declaration else Path(given)
    top = Repository(repository.folder).top()
    if top and (top / place).exists():
        return finder.find(given, [top], Path(), note)
    if place.is_absolute() or not (sha := repository.last_commit_with(place)):
        if not (declaration or place.is_absolute() or given in bundled_suites()):
            raise PacelineError(
                f"{given}: the repository has no such file or folder, and no declared or bundled suite is called so"
            )
        return finder.find(given, [repository.folder], Path(), note)
    side = stack.enter_context(revision_side(repository.folder, sha, note))
    assert side.folder
    return finder.find(given, [side.folder], Path(), note)
