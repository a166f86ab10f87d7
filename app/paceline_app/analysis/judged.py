"""Judging once. Every surface gets its comparison here: from memory, from the database, or else judged afresh.

A copy is used only if it is of the present version of the evidence, the settings and this program, so none can differ
from a judgement from scratch.
"""

import functools
import hashlib
import threading
import zlib
from collections.abc import Collection
from datetime import timedelta
from pathlib import Path

import pydantic_core
from cachetools import TTLCache, cached

import paceline
import paceline_app
from paceline.comparison import Comparison
from paceline_app.analysis import comparisons
from paceline_app.analysis.comparisons import Compared, JudgedPush
from paceline_app.analysis.pushes import Push
from paceline_app.analysis.sources import Sources
from paceline_app.memory import size_within
from paceline_app.store import judgements, projects, pulls, versions
from paceline_app.store.database import Connection, now
from paceline_app.store.judgements import StoredJudgement
from paceline_app.store.projects import Project
from paceline_app.store.streams import StreamKey

_CACHED_ROWS, _CACHED_SECONDS = 12_000, 120
_STREAM_ROWS = 200  # What the sources of one stream take, counted in rows.
_IDLE_INTERVAL = timedelta(hours=6)  # A pull request without news is judged again in the background at most this often.

_Cached = JudgedPush | Compared | dict[StreamKey, Sources]


def _size_in_rows(value: _Cached) -> int:
    if isinstance(value, dict):
        return _STREAM_ROWS + sum(_STREAM_ROWS + len(part.catalog) for part in value.values())
    return len(value.comparison.rows) + _STREAM_ROWS * (len(value.sources) if isinstance(value, Compared) else 1)


def _new_cache() -> TTLCache[object, _Cached]:
    return TTLCache(_CACHED_ROWS, _CACHED_SECONDS, getsizeof=size_within(_CACHED_ROWS, _size_in_rows))


_comparisons, _lock = _new_cache(), threading.Lock()


def versions_of(connection: Connection, project: Project, numbers: Collection[int]) -> dict[int, str]:
    """The present version of each pull request's comparison."""
    method = _method(project)
    return {number: f"{method}/{own}" for number, own in versions.of_pulls(connection, project.id, numbers).items()}


def _method(project: Project) -> str:
    # A request reads its project before its evidence, so the settings that it judges by are named here.
    return hashlib.sha256(_program() + project.settings.model_dump_json().encode()).hexdigest()[:16]


@functools.cache
def _program() -> bytes:
    """A digest of the code, since another release may judge otherwise."""
    digest = hashlib.sha256()
    for package in (paceline, paceline_app):
        for file in sorted(Path(package.__path__[0]).rglob("*.py")):
            digest.update(file.read_bytes())
    return digest.digest()


def _key(connection: Connection, project: Project, push: Push) -> tuple[str, int, str]:
    return versions_of(connection, project, [push.number])[push.number], push.number, push.head


@cached(_comparisons, key=_key, lock=_lock)
def of_push(connection: Connection, project: Project, push: Push) -> JudgedPush:
    """A push against its base. It is shared between requests, so never change it."""
    version, number, head = _key(connection, project, push)
    if (stored := judgements.load(connection, project.id, number, version)) and (
        found := _unpacked(stored)
    ).head == head:
        return found
    return comparisons.of_push(connection, project, push)


sources_of_push = cached(_new_cache(), key=_key, lock=threading.Lock())(comparisons.sources_of_push)


def _revisions_key(connection: Connection, project: Project, base: str, head: str) -> tuple[str, ...]:
    return _method(project), versions.of_project(connection, project.id), base, head


of_revisions = cached(_comparisons, key=_revisions_key, lock=_lock)(comparisons.of_revisions)


def abridged(connection: Connection, project: Project, number: int, version: str) -> JudgedPush | None:
    """The newest push's judgement without the rows that call for nothing, if this version of it is stored."""
    stored = judgements.load(connection, project.id, number, version, abridged=True)
    return _unpacked(stored) if stored else None


def to_store(version: str, judged: JudgedPush | None) -> StoredJudgement:
    """A judgement as it is stored. None stands for a pull request without runs."""
    if not judged:
        return StoredJudgement(version, False, b"", b"")
    comparison = judged.comparison
    is_settled = comparison.status == "clean" and all(baseline.exact for baseline in comparison.baselines)
    short = judged.model_copy(update={"comparison": _without_quiet_rows(comparison)})
    return StoredJudgement(version, is_settled, _packed(short), _packed(judged))


def store(connection: Connection, project_id: int, number: int, judgement: StoredJudgement) -> bool:
    """Store a judgement unless it is stale already, and return whether it says anything new. Needs the write lock."""
    if versions_of(connection, projects.get(connection, project_id), [number])[number] != judgement.version:
        return False
    return judgements.save(connection, project_id, number, judgement)


def stale(connection: Connection, project: Project) -> list[int]:
    """The open pull requests that are due to be judged again, the longest overdue first."""
    active = pulls.active(connection, project.id)
    numbers = list(dict.fromkeys([*active, *pulls.open_on_forge(connection, project.id)]))
    present, stamps = versions_of(connection, project, numbers), judgements.stamps(connection, project.id, numbers)
    long_ago, lively = now(connection) - _IDLE_INTERVAL, set(active)
    outdated = [
        number
        for number, stamp in sorted(stamps.items(), key=lambda each: each[1].judged)
        if stamp.version != present[number] and (number in lively or stamp.judged < long_ago)
    ]
    return [*(number for number in numbers if number not in stamps), *outdated]


def unsettled(connection: Connection, project: Project) -> list[int]:
    """The active pull requests that were not clean against their own base, when they were last judged."""
    active = pulls.active(connection, project.id)
    stamps = judgements.stamps(connection, project.id, active)
    return [number for number in active if number in stamps and not stamps[number].is_settled]


def _without_quiet_rows(comparison: Comparison) -> Comparison:
    rows = [row for row in comparison.rows if row.calls_for_action or row.is_excused_alarm]
    return comparison.model_copy(update={"rows": rows})


def _packed(judged: JudgedPush) -> bytes:
    return zlib.compress(pydantic_core.to_json(judged.model_dump(exclude_defaults=True)), 1)


def _unpacked(stored: bytes) -> JudgedPush:
    return JudgedPush.model_validate_json(zlib.decompress(stored))
