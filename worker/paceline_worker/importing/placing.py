"""Gives past runs the testbed, suite and branch that `paceline upload` will give their successors, and lasting keys."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from fnmatch import fnmatchcase

from paceline.errors import PacelineError
from paceline.wire import DEFAULT_TESTBED, IMPORTED_KEY, Commit, Identity, Run, Testbed, validated
from paceline_worker.git import USUAL_TRUNKS, Repository
from paceline_worker.importing.history import ImportedHistory, PastRun

_EMAIL = re.compile(r"[^\s<>(),;:]{1,100}@[\w-]{1,63}(?:\.[\w-]{1,63}){0,8}\.[^\W\d_]{2,}")
_SHA = re.compile(r"[0-9a-f]{7,}")
_LONGEST_TITLE = 1000


@dataclass(frozen=True)
class Placement:
    """What the user says of where the runs belong."""

    trunk: str = "main"
    default_testbed: str = DEFAULT_TESTBED
    testbed: str | None = None
    suite: str | None = None
    branch: str | None = None
    only: tuple[str, ...] = ()  # Globs, each of which must match a run's group or suite.
    facts: Mapping[str, str] = field(default_factory=dict)


def place(history: ImportedHistory, placement: Placement) -> list[Run]:
    """The runs to send, oldest first."""
    chosen = [run for run in history.runs if all(_matches(run, glob) for glob in placement.only)]
    if not chosen:
        parts = _listed({part for run in history.runs for part in (run.group, run.file.suite)} - {"", "default"})
        raise PacelineError(f"--only matches no run; this history has {parts or 'no parts to choose from'}")
    chosen.sort(key=_time)
    own_names = _groups_keep_their_names(history, chosen)
    places = [_testbed_and_suite(run, history, own_names, placement) for run in chosen]
    _refuse_merging("--testbed", placement.testbed, {testbed for testbed, _ in places})
    _refuse_merging("--suite", placement.suite, {suite for _, suite in places})
    old_trunk = _old_trunk({run.branch for run in chosen if run.branch}, placement.trunk)
    commits = _commits(chosen)

    runs = []
    keys: Counter[str] = Counter()
    for past, (testbed, suite) in zip(chosen, places, strict=True):
        testbed, suite = placement.testbed or testbed, placement.suite or suite
        branch = placement.branch or (placement.trunk if past.branch in (None, old_trunk) else past.branch)
        # Only what the source says goes into the key, so that importing from another checkout stores nothing twice.
        key = repr((past.commit.sha, _started(past).timestamp(), past.group, testbed, suite, branch))
        keys[key] += 1
        fields = {
            "key": IMPORTED_KEY + hashlib.sha256(f"{key}{keys[key]}".encode(errors="replace")).hexdigest()[:32],
            "commit": commits[past.commit.sha],
            "branch": branch,
            "testbed": validated(Testbed, {"name": testbed, "facts": past.facts}).with_facts(placement.facts),
            "suite": suite,
            "started": _started(past),
            "results": past.file.results[:1],  # They are valid already, and there may be very many.
        }
        runs.append(validated(Run, fields).model_copy(update={"results": past.file.results}))
    return runs


def _matches(run: PastRun, glob: str) -> bool:
    return any(part == glob or fnmatchcase(part, glob) for part in (run.group, run.file.suite))


def _started(run: PastRun) -> datetime:
    time = run.file.started or run.commit.time
    assert time, "importers leave out runs that have no date"
    return time


def _time(run: PastRun) -> tuple[datetime, datetime]:
    return run.commit.time or _started(run), _started(run)


def _groups_keep_their_names(history: ImportedHistory, runs: list[PastRun]) -> bool:
    """Only where they must be kept apart: otherwise a plain `upload` would not continue their series."""
    if history.groups_are == "testbed":
        return history.groups_are_named or len({run.group for run in runs}) > 1
    owners: dict[Identity, str] = {}
    return any(owners.setdefault(r.identity, run.group) != run.group for run in runs for r in run.file.results)


def _testbed_and_suite(
    run: PastRun, history: ImportedHistory, own_names: bool, placement: Placement
) -> tuple[str, str]:
    name = run.group if own_names else ""
    if history.groups_are == "suite":
        return placement.default_testbed, name or run.file.suite
    return name or placement.default_testbed, run.file.suite


def _refuse_merging(flag: str, given: str | None, names: set[str]) -> None:
    if given and len(names) > 1:
        raise PacelineError(f"{flag} would mix the results of {_listed(names)}; import one at a time with --only")


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(repr, sorted(names)[:20]))


def _old_trunk(branches: set[str], trunk: str) -> str:
    """What the history calls the project's trunk."""
    lone = [branch for branch in branches if len(branches) == 1 and not branch.startswith("pull/")]
    return next((name for name in (trunk, *USUAL_TRUNKS, *lone) if name in branches), trunk)


def _commits(runs: list[PastRun]) -> dict[str, Commit]:
    """By the source's SHA. Where this checkout has a commit, git tells its full SHA, time and ancestors."""
    git = Repository()
    in_checkout = bool(git.resolve("HEAD"))
    commits: dict[str, Commit] = {}
    for commit in (run.commit for run in runs):
        if commit.sha not in commits:
            commits[commit.sha] = (in_checkout and _SHA.fullmatch(commit.sha) and git.commit(commit.sha)) or commit
    measured = {commit.sha for commit in commits.values()}
    return {
        sha: commit.model_copy(
            update={"title": _title(commit), "ancestors": list(_up_to(measured, commit.ancestors)), "merges": None}
        )
        for sha, commit in commits.items()
    }


def _up_to(measured: set[str], ancestors: list[str]) -> Iterator[str]:
    """Beyond the first ancestor that has a run, that run tells the rest."""
    for sha in ancestors:
        yield sha
        if sha in measured:
            return


def _title(commit: Commit) -> str | None:
    title = (commit.title or "")[:_LONGEST_TITLE].replace("\0", "").encode(errors="replace").decode()
    return _EMAIL.sub("[address]", title).strip() or None
