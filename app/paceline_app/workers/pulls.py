"""A pull request's comparison as people see it: pending, with its regressions held back, while workers confirm them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from paceline.comparison import Comparison, Row
from paceline.forges import queued_pull
from paceline.wire import same_commit
from paceline_app.analysis import comparisons
from paceline_app.analysis.comparisons import Compared, lacks_baseline, newest_head, newest_regular
from paceline_app.store import pulls, runs
from paceline_app.store.database import Connection, now
from paceline_app.store.projects import Project
from paceline_app.store.runs import StoredRun
from paceline_app.workers.jobs_of_push import StreamRuns
from paceline_app.workers.pull_plans import JobPlan, plan_for

_FORGE_LAG = timedelta(minutes=1)


@dataclass(frozen=True)
class ComparedPull(Compared):
    plan: JobPlan  # What workers are to measure for it.


def compare_pull(connection: Connection, project: Project, number: int, head: str | None = None) -> ComparedPull:
    """Compare a pull request's newest head, or the given one, and plan the jobs that would settle the outcome."""
    compared = comparisons.of_pull(connection, project, number, head)
    comparison = compared.comparison
    pull = pulls.find(connection, project.id, number)
    its_runs = runs.of_pull(connection, project.id, number)
    if not (pull and pull.is_active(now(connection)) and _is_current(pull, comparison.head, its_runs, now(connection))):
        return ComparedPull(comparison, compared.streams, JobPlan())
    plan = plan_for(connection, project, pull, comparison, measured_streams(compared))
    return ComparedPull(_while_measuring(comparison, plan), compared.streams, plan)


def plan_without_runs(connection: Connection, project: Project, number: int) -> JobPlan:
    """What workers are to measure for a pull request that only the forge has told of."""
    pull = pulls.find(connection, project.id, number)
    if not (pull and pull.is_active(now(connection)) and pull.forge_head):
        return JobPlan()
    return plan_for(connection, project, pull, Comparison.of("", pull.forge_head, []), [])


def measured_streams(compared: Compared) -> list[StreamRuns]:
    return [
        StreamRuns(
            stream_key, part.head_runs, newest_regular(part.head_runs), lacks_baseline(part), bool(part.base.runs)
        )
        for stream_key, part in compared.streams.items()
    ]


def _is_current(pull: pulls.StoredPull, head: str, its_runs: Sequence[StoredRun], at: datetime) -> bool:
    """Whether `head` is the newest push. Its run can arrive before the forge's news, and counts as such meanwhile."""
    last = newest_regular(its_runs)
    is_fresh = at - last.received < _FORGE_LAG and queued_pull(last.branch) is None
    return same_commit(head, newest_head(pull, its_runs) or "") or (head == last.pull_head and is_fresh)


def _while_measuring(comparison: Comparison, plan: JobPlan) -> Comparison:
    if not (plan.rows_in_hand or plan.awaiting or plan.notes):
        return comparison
    return Comparison.of(
        comparison.base,
        comparison.head,
        [_as_suspect(row) if id(row) in plan.rows_in_hand else row for row in comparison.rows],
        baselines=comparison.baselines,
        awaiting=[*comparison.awaiting, *dict.fromkeys(plan.awaiting)],
        notes=[*comparison.notes, *dict.fromkeys(plan.notes)],
        doubts=comparison.doubts,
    )


def _as_suspect(row: Row) -> Row:
    return replace(row, verdict="suspect", reason=f"{row.reason}; a worker is measuring it again")
