"""What one pull request's comparison learns from the runs of the others."""

from collections.abc import Collection

from sqlalchemy import Connection, bindparam, exists, func, or_, select

from paceline.wire import SHORTEST_SHA
from paceline_app.store.runs import NOT_EXCLUDED
from paceline_app.store.schema import commits, runs

_RUNS_LOOKED_AT = 5000
_OF_OTHERS = (runs.c.project_id == bindparam("project"), runs.c.pull_number != bindparam("number"))
_STACKED = select(runs.c.id).where(*_OF_OTHERS, runs.c.pull_base.between(bindparam("start"), bindparam("end"))).limit(1)
# Landing vouches for the runs that a pull request had by then, whatever credential sent them.
_WAS_LANDED = exists().where(
    commits.c.project_id == runs.c.project_id,
    commits.c.pull_number == runs.c.pull_number,
    commits.c.first_measured >= runs.c.received,
)
_EARLIER = (
    select(runs.c.id, runs.c.pull_number, runs.c.stream_id)
    .where(*_OF_OTHERS, runs.c.id < bindparam("before"), runs.c.purpose == "regular", NOT_EXCLUDED)
    .where(or_(runs.c.trusted, _WAS_LANDED))
    .order_by(runs.c.id.desc())
    .limit(_RUNS_LOOKED_AT)
    .subquery()
)
_REPORTED = (
    select(_EARLIER.c.pull_number, _EARLIER.c.stream_id, func.max(_EARLIER.c.id))
    .group_by(_EARLIER.c.pull_number, _EARLIER.c.stream_id)
    .order_by(func.max(_EARLIER.c.id).desc())
)


def any_stacked_on(connection: Connection, project_id: int, number: int, shas: Collection[str]) -> bool:
    """Whether another pull request may have one of these commits for its base, in whichever spelling."""
    starts = {sha[:SHORTEST_SHA] for sha in shas}
    ranges = [*((start, start + "g") for start in starts), *((sha, sha) for sha in shas if not _is_hex(sha))]
    wanted = {"project": project_id, "number": number}
    return any(connection.scalar(_STACKED, wanted | {"start": start, "end": end}) for start, end in ranges)


def _is_hex(sha: str) -> bool:
    return not sha.strip("0123456789abcdef")


def streams_reported(
    connection: Connection, project_id: int, number: int, before: int, most: int
) -> list[dict[int, int]]:
    """For each of the last few other pull requests, the id of its last run by stream. Only earlier ids count."""
    by_pull: dict[int, dict[int, int]] = {}
    found = connection.execute(_REPORTED, {"project": project_id, "number": number, "before": before})
    for other, stream_id, run_id in found:
        by_pull.setdefault(other, {})[stream_id] = run_id
    return list(by_pull.values())[:most]
