"""Telling a pull request that bisection has traced a step on trunk to it."""

import functools
from collections.abc import Sequence

from paceline.forges import comment_marker
from paceline.forges.posting import put_comment
from paceline.text import plural, short_sha
from paceline.units import format_change
from paceline_app.analysis import events
from paceline_app.analysis.events import ChangeReport
from paceline_app.bot.comment import markdown
from paceline_app.bot.forge_access import ForgeSession, with_forge
from paceline_app.links import Links
from paceline_app.service import Service
from paceline_app.store import commits
from paceline_app.store.projects import Project

_MOST_ROWS = 20


def tell_culprit(service: Service, project: Project, sha: str) -> None:
    with_forge(service, project, "culprits", functools.partial(_tell, sha=sha))


def _tell(session: ForgeSession, sha: str) -> None:
    """Post a comment of its own on the pull request that a commit landed from. An edit would notify nobody."""
    with session.service.database.read() as connection:
        commit = commits.find(connection, session.project.id, sha)
        changes = events.traced_to(connection, session.project, sha)
    if not changes:
        return
    number = commit.pull_number if commit else None
    number = number or session.forge.landed_from(sha)
    if number:
        topic = f"{session.project.name} {sha}"
        put_comment(session.forge, number, topic, f"{comment_marker(topic)}\n{_render(sha, changes, session.links)}")


def _render(sha: str, changes: Sequence[ChangeReport], links: Links) -> str:
    lines = [
        f"### 🔎 {plural(len(changes), 'regression')} on trunk traced to {short_sha(sha)}",
        "That commit landed from this pull request. Workers bisected trunk, and measured it in turn with its parent. "
        + markdown.link("Triage it here.", links.event(changes[0].event)),
        "",
        markdown.table_head(["Benchmark", "Where", "Against its parent"], ["On trunk"]),
    ]
    for change in changes[:_MOST_ROWS]:
        evidence = change.bisection and change.bisection.evidence
        cells = [markdown.code(str(change.identity)), markdown.code(f"{change.testbed}/{change.suite}")]
        lines.append(
            markdown.table_row([*cells, markdown.prose(evidence or "Not measured"), format_change(change.change)])
        )
    if len(changes) > _MOST_ROWS:
        lines.append(f"\nAnd {len(changes) - _MOST_ROWS:,} more.")
    return "\n".join(lines) + "\n"
