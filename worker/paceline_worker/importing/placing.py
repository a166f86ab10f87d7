"""Gives past runs the testbed, suite and branch that `paceline upload` will give their successors, and lasting keys."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from fnmatch import fnmatchcase

from paceline.errors import PacelineError
from paceline.text import listed, plural, short_sha
from paceline.wire import DEFAULT_TESTBED, IMPORTED_KEY, Commit, Identity, Run, Testbed, validated
from paceline_worker.git import LONGEST_TITLE, USUAL_TRUNKS, Repository
from paceline_worker.importing.history import ImportedHistory, PastRun

_EMAIL = re.compile(r"[^\s<>(),;:]{1,100}@[\w-]{1,63}(?:\.[\w-]{1,63}){0,8}\.[^\W\d_]{2,}")
_SHA = re.compile(r"[0-9a-f]{7,}")
UNKNOWN_COMMIT = "[unknown commit]"  # Begins the title, which every page, chart and answer has beside the commit.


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
    branches = [
        placement.branch or (placement.trunk if run.branch == old_trunk else run.branch or placement.trunk)
        for run in chosen
    ]
    on_trunk = {run.commit.sha for run, branch in zip(chosen, branches, strict=True) if branch == placement.trunk}
    commits = _commits(chosen, on_trunk, history)

    runs = []
    keys: Counter[str] = Counter()
    for past, (testbed, suite), branch in zip(chosen, places, branches, strict=True):
        testbed, suite = placement.testbed or testbed, placement.suite or suite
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


def _commits(runs: list[PastRun], on_trunk: set[str], history: ImportedHistory) -> dict[str, Commit]:
    """By the source's SHA. Where this checkout has a commit, git tells its full SHA, time and ancestors."""
    git = Repository()
    commits = {run.commit.sha: run.commit for run in reversed(runs)}
    asked = set(filter(_SHA.fullmatch, commits)) if git.resolve("HEAD") else set()
    known = {sha: commit for sha in asked if (commit := git.commit(sha))}
    gone = _gone(git, (asked & on_trunk) - known.keys(), bool(known), history)
    commits |= known
    measured = {commit.sha for commit in commits.values()}
    return {
        sha: commit.model_copy(
            update={
                "title": f"{UNKNOWN_COMMIT} {_title(commit) or ''}".strip() if sha in gone else _title(commit),
                "ancestors": list(_up_to(measured, commit.ancestors)),
                "merges": None,
            }
        )
        for sha, commit in commits.items()
    }


def _gone(git: Repository, lacking: set[str], has_others: bool, history: ImportedHistory) -> set[str]:
    """Those of trunk's commits that the checkout lacks, if that shows that the repository no longer has them."""
    if not lacking:
        return lacking
    which = f"{plural(len(lacking), 'commit')} of trunk ({listed(sorted(map(short_sha, lacking)), 3)})"
    if git.ask("rev-parse", "--is-shallow-repository") == "true":
        doubt = "it is shallow; `git fetch --unshallow` would give them their titles and order"
    elif not has_others and len(lacking) > 1:
        doubt = "it has none of this history's, so it may be of another repository"
    else:
        history.advice.append(f"Not in the repository, so placed by date and titled {UNKNOWN_COMMIT}: {which}.")
        return lacking
    history.advice.append(f"This checkout lacks {which}. They are not marked as unknown, since {doubt}.")
    return set()


def _up_to(measured: set[str], ancestors: list[str]) -> Iterator[str]:
    """Beyond the first ancestor that has a run, that run tells the rest."""
    for sha in ancestors:
        yield sha
        if sha in measured:
            return


def _title(commit: Commit) -> str | None:
    title = (commit.title or "")[:LONGEST_TITLE].replace("\0", "").encode(errors="replace").decode()
    return _EMAIL.sub("[address]", title).strip() or None
