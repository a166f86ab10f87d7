"""Telling a pull request that bisection has traced a step on trunk to it."""

import functools
from collections.abc import Sequence

from paceline.causes.wording import describe_range
from paceline.forges import COMMENT_BYTES, comment_marker
from paceline.forges.links import ForgeLinks
from paceline.forges.posting import put_comment
from paceline.text import plural, short_sha
from paceline_app.analysis import events
from paceline_app.analysis.events import ChangeReport
from paceline_app.bot.forge_access import ForgeSession, with_forge
from paceline_app.links import Links
from paceline_app.service import Service
from paceline_app.store import commits
from paceline_app.store.projects import Project
from paceline_report.comment import markdown
from paceline_report.comment.causes import cause_line

_MOST_ROWS = 20
_FRAME = 2000  # Bytes kept for what stands around the rows.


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
        body = _render(sha, changes, session.links, session.project.forge_links)
        put_comment(session.forge, number, topic, f"{comment_marker(topic)}\n{body}")


def _render(sha: str, changes: Sequence[ChangeReport], links: Links, forge: ForgeLinks) -> str:
    lines = [
        f"### 🔎 {plural(len(changes), 'regression')} on trunk traced to {short_sha(sha)}",
        "That commit landed from this pull request. Workers bisected trunk, and measured it in turn with its parent. "
        + markdown.link("Triage it here.", links.event(changes[0].event)),
        "",
        markdown.table_head(["Benchmark", "Where", "Against its parent"], ["On trunk"]),
    ]
    rows = [_row(change, forge) for change in changes[:_MOST_ROWS]]
    while sum(map(markdown.size, rows)) > COMMENT_BYTES - _FRAME:
        rows.pop()
    more = [f"\nAnd {len(changes) - len(rows):,} more."] if len(changes) > len(rows) else []
    return "\n".join([*lines, *rows, *more]) + "\n"


def _row(change: ChangeReport, forge: ForgeLinks) -> str:
    name = markdown.code(str(change.identity))
    if source := change.causes_from:
        name += f"<br>{cause_line(change, forge, source.head)}"
        name += f"<br><sub>{markdown.prose(describe_range(source.base, source.head))}</sub>" * source.is_range
    evidence = markdown.prose((change.bisection and change.bisection.evidence) or "Not measured")
    where = markdown.code(f"{change.testbed}/{change.suite}")
    return markdown.table_row([name, where, evidence, change.change_text.figure])
