"""A pull request's comparison as people see it: pending, with its regressions held back, while workers confirm them."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from paceline.comparison import Comparison, Row
from paceline.forges import queued_pull
from paceline.wire import same_commit
from paceline_app.analysis import judged as judgements
from paceline_app.analysis import pushes
from paceline_app.analysis.comparisons import JudgedPush
from paceline_app.analysis.pushes import Push, leading_run, newest_regular
from paceline_app.store import pulls, workers
from paceline_app.store.database import Connection, now
from paceline_app.store.projects import Project
from paceline_app.workers.jobs_of_push import StreamRuns
from paceline_app.workers.pull_plans import JobPlan, plan_for

# From a push's last run. It is well within a gate's default time, so even a gate that knows no such wait outlasts it.
OPTIONAL_WAIT = timedelta(minutes=10)
_FORGE_LAG = timedelta(minutes=1)


@dataclass(frozen=True)
class ComparedPull:
    comparison: Comparison
    push: Push
    judged: JudgedPush  # Before anything was held back or awaited.
    plan: JobPlan  # What workers are to measure for it.

    @property
    def measured_streams(self) -> list[StreamRuns]:
        return _measured_streams(self.push, self.judged)


def compare_pull(connection: Connection, project: Project, number: int, head: str | None = None) -> ComparedPull:
    """Compare a pull request's newest head, or the given one, and plan the jobs that would settle the outcome."""
    push = pushes.find(connection, project, number, head)
    return as_of_now(connection, project, push, judgements.of_push(connection, project, push))


def as_of_now(connection: Connection, project: Project, push: Push, judged: JudgedPush) -> ComparedPull:
    """A judgement, whole or abridged, with what the workers will measure and what is still worth waiting for."""
    comparison, plan = judged.comparison, JobPlan()
    if workers.of_project(connection, project.id):
        pull = pulls.find(connection, project.id, push.number)
        if pull and pull.is_active(now(connection)) and _is_current(connection, project, push, comparison.head):
            plan = plan_for(connection, project, pull, comparison, _measured_streams(push, judged), judged.absent)
    waits = waits_until(push) > now(connection)
    comparison = _holding_back(comparison, plan).waiting_for(
        plan.awaiting, [*judged.coming, *plan.optional] if waits else []
    )
    return ComparedPull(comparison, push, judged, plan)


def waits_until(push: Push) -> datetime:
    """When the comparison stops waiting for what is optional."""
    return (push.reported or push.of_pull[-1].received) + OPTIONAL_WAIT


def plan_without_runs(connection: Connection, project: Project, number: int) -> JobPlan:
    """What workers are to measure for a pull request that only the forge has told of."""
    pull = pulls.find(connection, project.id, number)
    if not (pull and pull.is_active(now(connection)) and pull.forge_head):
        return JobPlan()
    return plan_for(connection, project, pull, Comparison.of("", pull.forge_head, []), [], [])


def _measured_streams(push: Push, judged: JudgedPush) -> list[StreamRuns]:
    based = {(each.testbed, each.suite) for each in judged.comparison.baselines if each.commit}
    by_key = {(stream.testbed, stream.suite): its_runs for stream, its_runs in push.by_stream}
    return [
        StreamRuns(key, its_runs, leading_run(its_runs), key in judged.lacking_baseline, key in based)
        for key, its_runs in by_key.items()
    ]


def _is_current(connection: Connection, project: Project, push: Push, head: str) -> bool:
    """Whether `head` is the newest push. Its run can arrive before the forge's news, and counts as such meanwhile."""
    if same_commit(head, pushes.newest_head(connection, project, push.number, push.of_pull) or ""):
        return True
    if not push.runs or head != pushes.newest_measured(connection, project, push.number, push.of_pull):
        return False
    last = newest_regular(push.runs)
    return now(connection) - last.received < _FORGE_LAG and queued_pull(last.branch) is None


def _holding_back(comparison: Comparison, plan: JobPlan) -> Comparison:
    if not (plan.rows_in_hand or plan.notes):
        return comparison
    counts = Counter(comparison.counts)
    counts.subtract(row.verdict for row in comparison.rows if id(row) in plan.rows_in_hand)
    counts["suspect"] += len(plan.rows_in_hand)
    rows = [_as_suspect(row) if id(row) in plan.rows_in_hand else row for row in comparison.rows]
    notes = [*comparison.notes, *dict.fromkeys(plan.notes)]
    return comparison.model_copy(update={"rows": rows, "counts": dict(+counts), "notes": notes})


def _as_suspect(row: Row) -> Row:
    return replace(row, verdict="suspect", reason=f"{row.reason}; a worker is measuring it again")
