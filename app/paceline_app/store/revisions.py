"""Turning what people type, a short SHA or a branch name, into a commit."""

import re

from sqlalchemy import Column, ColumnElement, Connection, Executable, bindparam, select, true, union

from paceline.wire import SHORTEST_SHA
from paceline_app.errors import InvalidError, NoRunsError
from paceline_app.store.runs import FEEDS_HISTORY, NOT_EXCLUDED
from paceline_app.store.schema import commits, runs

_HEX = re.compile(r"[0-9a-fA-F]{4,64}")


def _in_range(*spellings: tuple[Column[str], ColumnElement[bool]]) -> Executable:
    return union(
        *(
            select(sha).where(
                sha.table.c.project_id == bindparam("project"), sha.between(bindparam("start"), bindparam("end")), only
            )
            for sha, only in spellings
        )
    ).limit(20)


# Anyone may upload a commit whose SHA begins like another, so such commits count only where the project's own do not.
_OWN = _in_range((commits.c.sha, true()), (runs.c.sha, runs.c.trusted), (runs.c.pull_head, runs.c.trusted))
_UNTRUSTED = _in_range((runs.c.sha, ~runs.c.trusted), (runs.c.pull_head, ~runs.c.trusted))


def resolve(connection: Connection, project_id: int, revision: str, field: str) -> str:
    """The commit that `revision` names: a SHA, else a branch's or tag's newest measured commit, else a short SHA."""
    for trusted in (True, False):
        found = _matching(connection, project_id, revision, trusted)
        if revision in found and _HEX.fullmatch(revision):
            return revision
        if tip := _tip(
            connection, project_id, revision, trusted
        ):  # Before other labels: a commit may be called `main`.
            return tip
        if len(found) > 1:
            raise InvalidError.at(field, f"{revision} could be {' or '.join(sorted(found)[:3])}; give more of it")
        if found:
            return found.pop()
    raise NoRunsError(f"{field}: no run names a commit or a branch {revision}")


def canonical(connection: Connection, project_id: int, sha: str) -> str:
    """`sha` as other uploads spelt it, when one of them abbreviated it and another did not."""
    found = _matching(connection, project_id, sha, trusted=True) if len(sha) >= SHORTEST_SHA else set()
    return found.pop() if len(found) == 1 else sha


def newest(connection: Connection, project_id: int) -> dict[str, str]:
    """Revisions that people may want to type, each with a few words on it: branches, then commits."""
    branches = select(runs.c.branch).where(runs.c.project_id == project_id).order_by(runs.c.id.desc()).limit(500)
    measured = select(commits.c.sha, commits.c.title).where(
        commits.c.project_id == project_id, commits.c.first_measured.is_not(None)
    )
    titles = connection.execute(measured.order_by(commits.c.position.desc()).limit(30))
    return dict.fromkeys(connection.scalars(branches), "branch or tag") | {sha: title or "" for sha, title in titles}


def _matching(connection: Connection, project_id: int, text: str, trusted: bool) -> set[str]:
    is_hex = _HEX.fullmatch(text)
    text = text.lower() if is_hex else text
    end = text + "g" if is_hex else text  # A range can use the index, where LIKE could not.
    shorter = [text[:length] for length in range(SHORTEST_SHA, min(len(text), 13))] if is_hex else []
    longer = connection.scalars(_OWN if trusted else _UNTRUSTED, {"project": project_id, "start": text, "end": end})
    found = {sha for sha in longer if sha.startswith(text)}
    if text in found:
        return {text}
    abbreviated = select(commits.c.sha).where(commits.c.project_id == project_id, commits.c.sha.in_(shorter))
    return found or set(connection.scalars(abbreviated))


def _tip(connection: Connection, project_id: int, branch: str, trusted: bool) -> str | None:
    on_branch = select(runs.c.sha).filter_by(project_id=project_id, branch=branch, trusted=trusted).limit(1)
    pushed = (
        on_branch.join(commits, (commits.c.project_id == project_id) & (commits.c.sha == runs.c.sha))
        .where(FEEDS_HISTORY)
        .order_by(commits.c.dropped, commits.c.position.desc(), commits.c.sha.desc())
    )
    proposed = on_branch.where(NOT_EXCLUDED, runs.c.pull_number.is_not(None)).order_by(runs.c.started.desc())
    tip: str | None = connection.scalar(pushed) or connection.scalar(proposed)
    return tip
