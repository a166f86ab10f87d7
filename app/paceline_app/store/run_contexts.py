"""What each run said about itself when it was sent: its commit, its pull request and its testbed's facts."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, select, update

from paceline.wire import Edits
from paceline_app.store.schema import runs

_MOST_RUNS = 64  # Of one commit, those whose facts are read. Further shards and repeats seldom add a package.


class RunContext(NamedTuple):
    commit_title: str | None
    own_ancestors: list[str]  # Its commit's parents, and in a pull request its ancestors as far as the base.
    host_facts: dict[str, Any]
    pull_target: str | None  # The branch that its pull request aims at.
    base_ancestors: list[str]  # Those of its pull request's base, as far as the graph of commits lacked them.
    suite_path: str | None  # The SUITE with which `paceline ab` measures it again from the repository's top.
    edits: Edits | None


def get(connection: Connection, run_id: int) -> RunContext:
    return of_runs(connection, [run_id])[run_id]


def of_runs(connection: Connection, run_ids: Collection[int]) -> dict[int, RunContext]:
    """The contexts of these runs, by id."""
    return {run_id: _context(fields) for run_id, fields in wire_fields(connection, run_ids).items()}


def facts_of(connection: Connection, groups: Sequence[Sequence[int]]) -> list[list[dict[str, Any]]]:
    """For each group of runs' ids, such as a commit's, the facts of its last runs."""
    last = [group[-_MOST_RUNS:] for group in groups]
    contexts = of_runs(connection, [run_id for group in last for run_id in group])
    return [[contexts[run_id].host_facts for run_id in group] for group in last]


def wire_fields(connection: Connection, run_ids: Collection[int]) -> dict[int, dict[str, Any]]:
    """By id, the fields of `wire.Run` other than its results, for giving a run back as it was sent."""
    if not run_ids:
        return {}
    query = select(runs.c.id, runs.c.context).where(runs.c.id.in_(run_ids))
    return {row.id: row.context for row in connection.execute(query)}


def set_base(connection: Connection, run_ids: Collection[int], sha: str) -> None:
    """Correct the base that these runs of a pull request named."""
    for run_id, fields in wire_fields(connection, run_ids).items():
        fields["pull"] |= {"base": sha, "base_ancestors": []}
        connection.execute(update(runs).where(runs.c.id == run_id).values(pull_base=sha, context=fields))


def _context(fields: dict[str, Any]) -> RunContext:
    pull = fields.get("pull", {})
    return RunContext(
        commit_title=fields["commit"].get("title"),
        own_ancestors=[*fields["commit"].get("parents", ()), *fields["commit"].get("ancestors", ())],
        host_facts=fields["testbed"]["facts"],
        pull_target=pull.get("target"),
        base_ancestors=pull.get("base_ancestors", []),
        suite_path=fields.get("suite_path"),
        edits=Edits(**fields["edits"]) if "edits" in fields else None,
    )
