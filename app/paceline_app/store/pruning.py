"""The queries of retention: which runs have expired, dropping them, and rewriting their samples and profiles."""

from collections.abc import Mapping
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, Select, delete, exists, func, select, update

from paceline.causes.profile import ATTACHMENT, EXPIRED, is_profile
from paceline.wire import Result
from paceline_app.store import packing
from paceline_app.store.schema import acceptances, attachments, commits, pulls, runs, samples, streams, summaries
from paceline_app.store.versions import NO_EVIDENCE

# A block has 4 bytes of `counts` for each result and 8 of `data` for each sample.
_MAY_HAVE_SEVERAL = (func.length(samples.c.data) > 2 * func.length(samples.c.counts)) | (runs.c.failed_count > 0)


def expired_runs(connection: Connection, project_id: int, closed_before: datetime, after: int, limit: int) -> list[int]:
    """The ids above `after` of the runs that nothing needs, of pull requests that were closed before that time."""
    return _run_ids(connection, project_id, _is_expired(project_id, closed_before), after, limit)


def old_runs(
    connection: Connection,
    project_id: int,
    received_before: datetime,
    closed_before: datetime | None,
    after: int,
    limit: int,
) -> list[int]:
    """The ids above `after` of the runs that arrived before that time, less those that have expired."""
    is_old = runs.c.received < received_before
    if closed_before:
        is_old &= ~_is_expired(project_id, closed_before)
    return _run_ids(connection, project_id, is_old, after, limit)


def drop_run(connection: Connection, project_id: int, run_id: int, closed_before: datetime) -> int:
    """Delete a run if it is still expired, and return how many that made: 0 or 1."""
    statement = delete(runs).where(runs.c.id == run_id, _is_expired(project_id, closed_before))
    dropped = connection.execute(statement.returning(runs.c.pull_number, runs.c.pull_head)).all()
    for number, head in dropped:  # The commit takes over the knowledge of where it landed from.
        landed = update(commits).filter_by(project_id=project_id, sha=head, pull_number=None)
        connection.execute(landed.values(pull_number=number))
    return len(dropped)


def blocks_with_samples(connection: Connection, run_ids: list[int]) -> list[tuple[int, int]]:
    """The run's id and the number of each storage block in which a result has several samples."""
    query = select(samples.c.run_id, samples.c.block, samples.c.counts).join(runs).order_by(samples.c.run_id)
    rows = connection.execute(query.where(samples.c.run_id.in_(run_ids), _MAY_HAVE_SEVERAL))
    return [(run_id, block) for run_id, block, counts in rows if packing.most_samples(counts) > 1]


def read_block(connection: Connection, run_id: int, number: int) -> dict[int, Result]:
    """A storage block's results by offset, without their names. Empty if the run has been dropped meanwhile."""
    key = {"run_id": run_id, "block": number}
    row = connection.execute(select(samples.c.counts, samples.c.data, samples.c.details).filter_by(**key)).first()
    if not row:
        return {}
    block = packing.Block(connection.execute(select(summaries.c.data).filter_by(**key)).scalar_one(), *row)
    return {offset: Result.model_construct(**stored) for offset, stored in packing.unpack_models(block).items()}


def rewrite_samples(connection: Connection, run_id: int, number: int, results: Mapping[int, Result]) -> None:
    """Replace the samples of a storage block. Its results' values stay as they were stored."""
    block = packing.pack(results)
    values = {"counts": block.counts, "data": block.samples, "details": block.details}
    connection.execute(update(samples).filter_by(run_id=run_id, block=number).values(values))


def results_with_profiles(connection: Connection, run_ids: list[int]) -> list[tuple[int, int]]:
    """The run's id and the slot of each."""
    query = select(attachments.c.run_id, attachments.c.slot).where(attachments.c.run_id.in_(run_ids))
    return [(run_id, slot) for run_id, slot in connection.execute(query.where(attachments.c.has_profile))]


def drop_profiles(connection: Connection, run_id: int, slot: int) -> int:
    """Leave a mark in place of a result's profiles, and return how many results that made: 0 or 1."""
    key = {"run_id": run_id, "slot": slot, "has_profile": True}
    if not (data := connection.scalar(select(attachments.c.data).filter_by(**key))):
        return 0
    sides = [
        side | {ATTACHMENT: EXPIRED} if side and is_profile(side.get(ATTACHMENT)) else side
        for side in packing.decompress(data)
    ]
    statement = update(attachments).filter_by(**key).values(data=packing.compress(sides), has_profile=False)
    connection.execute(statement.execution_options(**NO_EVIDENCE))
    return 1


def _run_ids(
    connection: Connection, project_id: int, condition: ColumnElement[bool], after: int, limit: int
) -> list[int]:
    query = select(runs.c.id).where(runs.c.project_id == project_id, runs.c.id > after, condition)
    return list(connection.scalars(query.order_by(runs.c.id).limit(limit)))


def _is_expired(project_id: int, before: datetime) -> ColumnElement[bool]:
    of_project = select(pulls.c.number).where(pulls.c.project_id == project_id)
    other = runs.alias("other")
    of_others = other.c.project_id == project_id
    # An acceptance reaches trunk through the commit that its pull request landed as. Until that commit has been
    # seen, only the runs know which heads it could be.
    accepted = select(acceptances.c.pull_number).join(streams).where(streams.c.project_id == project_id)
    on_trunk = exists().where(commits.c.project_id == project_id)
    named = on_trunk.where(commits.c.pull_number == pulls.c.number)
    by_head = on_trunk.where(
        of_others, other.c.pull_number == pulls.c.number, commits.c.sha == other.c.pull_head
    ).where(commits.c.pull_number.is_(None))
    yet_to_land = (pulls.c.state == "merged") & pulls.c.number.in_(accepted) & ~named & ~by_head
    closed = of_project.where(pulls.c.state != "open", pulls.c.updated < before, ~yet_to_land)
    return (
        runs.c.pull_number.is_not(None)
        & runs.c.pull_number.in_(closed)
        & runs.c.id.not_in(_stacked_on(project_id, closed))
    )


def _stacked_on(project_id: int, closed: Select[int]) -> Select[int]:
    """The runs below the pull requests that stay. The nearest are baselines, and the others show the way to trunk."""
    above, below = runs.alias("above"), runs.alias("below")
    staying = above.c.pull_number.is_not(None) & above.c.pull_number.not_in(closed)
    bases = select(above.c.pull_base.label("sha")).where(above.c.project_id == project_id, staying)
    stack = bases.cte("stack", recursive=True, nesting=True)
    # A base may be abbreviated. A range can use the index, where LIKE could not.
    is_base = (below.c.project_id == project_id) & below.c.pull_head.between(stack.c.sha, stack.c.sha + "g")
    stack = stack.union(select(below.c.pull_base).join(stack, is_base))
    return select(below.c.id).join(stack, is_base)
