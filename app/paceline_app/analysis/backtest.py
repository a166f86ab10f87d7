"""Replaying trunk: each measured commit is judged as if it were a pull request on the one before."""

from paceline.comparison import Replay, Row
from paceline_app.analysis import comparisons
from paceline_app.analysis.comparisons import Compared
from paceline_app.store import changes, commits, trunk
from paceline_app.store.commits import StoredCommit
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project

_NEARBY = 2  # In measured commits: how far from an alarm a lasting change may be placed, and still be its cause.


def replay(connection: Connection, project: Project, limit: int, offset: int) -> list[Replay]:
    """Judge trunk's commits, the newest first. Only the very newest has its rows, which tell what is detectable."""
    skipped = max(0, offset - _NEARBY)
    order = trunk.newest_commits(connection, project, limit=offset - skipped + limit + _NEARBY, offset=skipped)
    replays = []
    for index in range(offset - skipped, min(len(order), offset - skipped + limit)):
        commit = order[index]
        compared = comparisons.as_if_pull(connection, project, commit)
        alarms = [row for row in compared.comparison.rows if row.verdict == "regression" and not row.excused]
        nearby = order[max(0, index - _NEARBY) : index + _NEARBY + 1]
        replays.append(
            Replay(
                commit=commit.sha,
                title=commit.title,
                status=compared.comparison.status,
                counts=compared.comparison.counts,
                lasted=any(_lasted(connection, project, compared, row, nearby) for row in alarms),
                rows=compared.comparison.rows if skipped + index == 0 else [],
            )
        )
    return replays


def _lasted(connection: Connection, project: Project, compared: Compared, row: Row, nearby: list[StoredCommit]) -> bool:
    part = compared.sources[row.testbed, row.suite]
    slot = part.locate(row).slot
    found = [change for change in changes.of_stream(connection, part.stream.id, [slot]) if change.regression]
    graph = commits.find_all(connection, project.id, [sha for each in found for sha in (each.previous_sha, each.sha)])
    return any(
        graph[change.previous_sha].position < nearby[0].position and graph[change.sha].position >= nearby[-1].position
        for change in found
    )
