"""The comment on a pull request: what is new first, then what is not the author's doing, then everything.

The service and `paceline ci` both write it here. A row without a name is counted, and not listed.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from paceline.comparison import Comparison, Row, urgency
from paceline.forges import COMMENT_BYTES, comment_marker
from paceline.text import listed, plural, short_sha
from paceline_report.comment import markdown
from paceline_report.comment.context import CommentContext
from paceline_report.comment.full_table import full_tables
from paceline_report.comment.groups import GROUPS, ON_TRUNK, GroupTable
from paceline_report.comment.headline import ICONS, headline, sensitivity

_FRAMES = 4000  # Bytes kept for the groups' titles and for saying what was left out.
_MOST_NOTES = 4


class OtherJobs(NamedTuple):
    """The pull request's other CI jobs."""

    summary: str
    body: str
    failing: int  # Those that this change has made fail.


def render_comment(
    project: str,
    comparison: Comparison,
    context: CommentContext,
    paragraphs: Sequence[str] = (),
    jobs: OtherJobs | None = None,
    ending: str = "",
) -> str:
    """Markdown that fits every forge's limit. `paragraphs` come before the tables, and `ending` after them."""
    rows = sorted(comparison.rows, key=urgency)
    title = f"{ICONS[comparison.status]} {' · '.join(map(markdown.prose, headline(comparison).split(' · ')))}"
    title += f" · {plural(jobs.failing, 'CI job')} newly failing" if jobs and jobs.failing else ""
    blocks = [f"{comment_marker(project)}\n### {title}", *_opening(comparison, context), *paragraphs]
    groups = list(_groups(context, rows, _room_after([*blocks, ending, jobs.body if jobs else ""])))
    blocks += groups
    blocks += [markdown.details(jobs.summary, jobs.body, bool(jobs.failing) and not groups)] if jobs else []
    blocks += full_tables(context, rows, _room_after([*blocks, ending]))
    return "\n\n".join(filter(None, [*blocks, ending])) + "\n"


def is_about(comment: str, head: str) -> bool:
    return f"\n{_as_of(head)}" in comment


def _as_of(head: str) -> str:
    return f"Benchmarks as of commit {_commit(head)}"


def _room_after(blocks: Sequence[str]) -> int:
    return COMMENT_BYTES - _FRAMES - sum(map(markdown.size, blocks))


def _opening(comparison: Comparison, context: CommentContext) -> Iterator[str]:
    commits = f"{_as_of(comparison.head)} with merge base {_commit(comparison.base)}"
    lines = [" · ".join([commits, *(markdown.link(label, url) for label, url in context.links.items())])]
    if comparison.awaiting:
        lines.append(f"⏳ Still waiting for {listed([markdown.prose(a, 100) for a in comparison.awaiting], 8)}.")
    in_title = comparison.status == "inconclusive"
    lines += [f"⚠️ {markdown.prose(doubt)}" for doubt in comparison.doubts[in_title:]]
    if comparison.status in ("clean", "inconclusive") and (seen := sensitivity(comparison)):
        lines.append(seen)
    if added := sum(row.verdict == "added" and not row.doubt for row in comparison.rows):
        lines.append(f"{plural(added, 'result')} had no baseline.")
    yield "\n".join(lines)
    if notes := [markdown.prose(note) for note in comparison.notes]:
        more = [f"{len(notes) - _MOST_NOTES:,} more notes are in {context.whole}."] if len(notes) > _MOST_NOTES else []
        yield "\n>\n".join(f"> {note}" for note in notes[:_MOST_NOTES] + more)


def _commit(sha: str) -> str:
    # Forges link a bare SHA to its commit.
    return short_sha(sha) if re.fullmatch("[0-9a-f]{40,}", sha) else markdown.prose(sha)


def _groups(context: CommentContext, rows: Sequence[Row], room: int) -> Iterator[str]:
    tables = GroupTable(context, {(row.testbed, row.suite) for row in rows})
    filled = [(group, members) for group in GROUPS if (members := list(filter(group.holds, rows)))]
    for position, (group, members) in enumerate(filled):
        body = tables.render(group, members, room // 2)
        if group is ON_TRUNK:
            body = f"{_rebase_advice(context, members)}\n\n{body}"
        room -= markdown.size(body)
        yield markdown.details(
            f"<b>{group.title}</b> ({len(members):,})", body, is_open=position == 0 and group.may_open
        )


def _rebase_advice(context: CommentContext, rows: Sequence[Row]) -> str:
    if not context.has_history:
        return "Not caused by this change."
    if good := context.newest_good_commit(rows):
        return f"Not caused by this change. The newest good trunk commit to rebase onto is {_commit(good)}."
    return "Not caused by this change. No recent trunk commit runs them all, so a rebase will not help yet."
