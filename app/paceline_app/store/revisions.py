"""Turning what people type, a short SHA, a branch or a tag, into a commit."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Column, ColumnElement, Connection, Executable, Select, bindparam, select, true, union

from paceline.wire import MAX_TAGS, SHORTEST_SHA, same_commit
from paceline_app.errors import InvalidError, NoRunsError
from paceline_app.store import tags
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


class Named(NamedTuple):
    lineage: Sequence[str]  # The commit, and any first parents that came with its name.
    passed_over: str | None = None  # The commit of a tag, or in a clone, that has the name of this branch.


def resolve(connection: Connection, project_id: int, revision: str, field: str) -> str:
    """The commit that `revision` names."""
    if found := find(connection, project_id, revision, field):
        return found.lineage[0]
    raise NoRunsError(f"{field}: no run names a commit or a branch {revision}")


def find(connection: Connection, project_id: int, revision: str, field: str, told: Sequence[str] = ()) -> Named | None:
    """A SHA, else a branch's newest measured commit, else a tag, else a pull request's branch, else a short SHA.

    `told` is the lineage that a clone or a forge gives the name, which stands for a tag's.
    """
    for trusted in (True, False):
        found = _matching(connection, project_id, revision, trusted)
        if revision in found and _HEX.fullmatch(revision):
            return Named([revision])
        if named := _by_name(connection, project_id, revision, trusted, told):
            return named  # Before other labels: a commit may be called `main`.
        if len(found) > 1:
            raise InvalidError.at(field, f"{revision} could be {' or '.join(sorted(found)[:3])}; give more of it")
        if found:
            return Named([found.pop()])
    return None


def _by_name(connection: Connection, project_id: int, name: str, trusted: bool, told: Sequence[str]) -> Named | None:
    short = name.removeprefix("refs/")
    branch, tagged = short.removeprefix("heads/"), told
    if trusted and not told and branch == short:
        tagged = _tagged(connection, project_id, short.removeprefix("tags/"))
    is_branch = not (tagged and short.startswith("tags/")) and not (told and name == "HEAD")
    for each in dict.fromkeys((name, branch)) if is_branch else ():
        if tip := _pushed_tip(connection, project_id, each, trusted):
            return Named([tip], tagged[0] if tagged and not same_commit(tagged[0], tip) else None)
    if tagged:
        return Named(tagged)
    tip = _proposed_tip(connection, project_id, branch, trusted)
    return Named([tip]) if tip else None


def _tagged(connection: Connection, project_id: int, name: str) -> Sequence[str]:
    """As an uploader told it, or else as a CI job for that tag filed its run."""
    if tag := tags.find(connection, project_id, name):
        return tag.lineage
    tip = _pushed_tip(connection, project_id, f"tags/{name}", trusted=True)
    return [tip] if tip else []


def canonical(connection: Connection, project_id: int, sha: str) -> str:
    """`sha` as other uploads spelt it, when one of them abbreviated it and another did not."""
    found = _matching(connection, project_id, sha, trusted=True) if len(sha) >= SHORTEST_SHA else set()
    return found.pop() if len(found) == 1 else sha


def abbreviations(sha: str) -> list[str]:
    """The shorter spellings that an upload may have used."""
    return [sha[:length] for length in range(SHORTEST_SHA, min(len(sha), 13))] if _HEX.fullmatch(sha) else []


def newest(connection: Connection, project_id: int) -> dict[str, str]:
    """Revisions that people may want to type, each with a few words on it: tags, branches, then commits."""
    branches = select(runs.c.branch).where(runs.c.project_id == project_id).order_by(runs.c.id.desc()).limit(500)
    measured = select(commits.c.sha, commits.c.title).where(
        commits.c.project_id == project_id, commits.c.first_measured.is_not(None)
    )
    titles = connection.execute(measured.order_by(commits.c.position.desc()).limit(30))
    named = {tag.name: "tag" for tag in reversed(tags.of_project(connection, project_id)[-MAX_TAGS:])}
    named |= {
        name.removeprefix("tags/"): "tag" if name.startswith("tags/") else "branch"
        for name in connection.scalars(branches)
    }
    return named | {sha: title or "" for sha, title in titles}


def _matching(connection: Connection, project_id: int, text: str, trusted: bool) -> set[str]:
    is_hex = _HEX.fullmatch(text)
    text = text.lower() if is_hex else text
    end = text + "g" if is_hex else text  # A range can use the index, where LIKE could not.
    longer = connection.scalars(_OWN if trusted else _UNTRUSTED, {"project": project_id, "start": text, "end": end})
    found = {sha for sha in longer if sha.startswith(text)}
    if text in found:
        return {text}
    abbreviated = select(commits.c.sha).where(
        commits.c.project_id == project_id, commits.c.sha.in_(abbreviations(text))
    )
    return found or set(connection.scalars(abbreviated))


def _on_branch(project_id: int, branch: str, trusted: bool) -> Select[str]:
    return select(runs.c.sha).filter_by(project_id=project_id, branch=branch, trusted=trusted).limit(1)


def _pushed_tip(connection: Connection, project_id: int, branch: str, trusted: bool) -> str | None:
    return connection.scalar(
        _on_branch(project_id, branch, trusted)
        .join(commits, (commits.c.project_id == project_id) & (commits.c.sha == runs.c.sha))
        .where(FEEDS_HISTORY)
        .order_by(commits.c.dropped, commits.c.position.desc(), commits.c.sha.desc())
    )


def _proposed_tip(connection: Connection, project_id: int, branch: str, trusted: bool) -> str | None:
    of_pulls = _on_branch(project_id, branch, trusted).where(NOT_EXCLUDED, runs.c.pull_number.is_not(None))
    return connection.scalar(of_pulls.order_by(runs.c.started.desc()))
