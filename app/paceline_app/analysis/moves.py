"""What a stored change counts for in a summary. Release reports, lists and trends all ask here, so that they agree."""

import math

from paceline.release_report import SetAside
from paceline.stats.overall import Move
from paceline_app.analysis.find_changes import EDITED
from paceline_app.analysis.series import LocatedSeries
from paceline_app.store.changes import StoredChange
from paceline_app.store.projects import Project


def why_set_aside(project: Project, change: StoredChange, one: LocatedSeries, is_not_real: bool) -> SetAside | None:
    if reason := why_dismissed(change, is_not_real):
        return reason
    return "muted" if project.settings.policy.mutes(one.stream.testbed, one.stream.suite, one.identity) else None


def why_dismissed(change: StoredChange, is_not_real: bool) -> SetAside | None:
    """Why it is no change of the measured code. `is_not_real` is its event's triage."""
    if EDITED in change.facts_changed:
        return "edited"
    if is_not_real:
        return "not-real"
    if change.bisection and change.bisection["outcome"] == "not-reproduced":
        return "not-reproduced"
    return None


def move_of(change: StoredChange, column: int, previous: float, at: float, set_aside: SetAside | None) -> Move:
    """Between the rows `previous` and `at` of the caller's history."""
    ratio = change.after / change.before if change.before else math.inf
    is_bisected = change.ends != (change.previous_sha, change.sha)  # Pairs leave no doubt of the commit.
    confidence = 1.0 if is_bisected else change.confidence
    return Move(column, previous, at, ratio, change.kind == "drift", confidence, not set_aside)
