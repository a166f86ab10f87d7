"""Overruling the evidence: excluding a run, and accepting a regression."""

from collections import defaultdict

from paceline.evidence import Acceptance
from paceline.policy import any_matches
from paceline.verdicts.excuses import can_be_accepted
from paceline_app import triggers
from paceline_app.analysis import judged
from paceline_app.errors import ConflictError
from paceline_app.store import pulls, runs, versions
from paceline_app.store.database import Database
from paceline_app.store.projects import Project
from paceline_app.workers.pulls import compare_pull


def set_excluded(database: Database, project: Project, run_id: int, excluded: bool) -> None:
    with database.write(project.id) as connection:
        run = runs.get(connection, project.id, run_id)
        runs.set_excluded(connection, run.id, excluded)
        if run.pull_number is None:
            triggers.trunk_changed(connection, project, run.stream_id)
            triggers.trunk_runs_changed(connection, project)


def accept(database: Database, project: Project, number: int, note: str, author: str, pattern: str = "*") -> int:
    """Accept a pull request's present slowdowns, removals and edits that match `pattern`, and return how many."""
    by_stream: dict[int, dict[int, Acceptance]] = defaultdict(dict)
    with database.read() as connection:
        compared = compare_pull(connection, project, number)
        sources = judged.sources_of_push(connection, project, compared.push)
    for row in compared.comparison.rows:
        if can_be_accepted(row) and any_matches([pattern], row.testbed, row.suite, row.identity):
            part = sources[row.testbed, row.suite]
            column = part.catalog.column_of(row.identity, row.unit)
            by_stream[part.stream.id][part.catalog.slots[column]] = Acceptance(row.change, row.head, note)
    if not by_stream:
        raise ConflictError(f"pull request {number} has no regression, suspect, removal or edit to accept")
    with database.write(project.id) as connection, versions.confined_to(connection, number):
        for stream_id, accepted in by_stream.items():
            pulls.accept(connection, stream_id, number, accepted, author)
        triggers.project_changed(connection, project)  # It may have landed already.
    return sum(map(len, by_stream.values()))
