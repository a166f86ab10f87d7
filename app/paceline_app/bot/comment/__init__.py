"""The comment on a pull request: what is new first, then what is not the author's doing, then everything."""

import re
from collections.abc import Iterator, Sequence

from paceline.comparison import Comparison, Row, urgency
from paceline.forges import COMMENT_BYTES, comment_marker
from paceline.text import plural, short_sha
from paceline_app.analysis import judged
from paceline_app.bot.comment import markdown
from paceline_app.bot.comment.full_table import full_tables
from paceline_app.bot.comment.groups import GROUPS, ON_TRUNK, GroupTable
from paceline_app.bot.comment.headline import ICONS, headline, sensitivity
from paceline_app.bot.comment.next_step import next_steps
from paceline_app.bot.comment.other_jobs import JOBS_BYTES, other_jobs_group
from paceline_app.bot.comment.row_context import RowContext
from paceline_app.links import Links
from paceline_app.store import checks, comment_commands
from paceline_app.store.comment_commands import CommentCommand
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project
from paceline_app.workers.pulls import ComparedPull

_FRAMES = 4000  # Bytes kept for the groups' titles and for saying what was left out.
_MOST_NOTES = 4


def render_comment(connection: Connection, project: Project, compared: ComparedPull, number: int, links: Links) -> str:
    """The comment, as Markdown that fits every forge's limit. Needs the transaction that made `compared`."""
    comparison = compared.comparison
    context = RowContext(connection, project, judged.sources_of_push(connection, project, compared.push))
    rows = sorted(comparison.rows, key=urgency)
    jobs = checks.other_jobs(connection, project.id, number, comparison.head) if project.settings.bot.other_jobs else []
    failing_jobs = sum(job.verdict == "new" for job in jobs)
    title = f"{ICONS[comparison.status]} {' · '.join(map(markdown.prose, headline(comparison).split(' · ')))}"
    title += f" · {plural(failing_jobs, 'CI job')} newly failing" if failing_jobs else ""
    blocks = [f"{comment_marker(project.name)}\n### {title}", *_opening(comparison, number, links)]
    blocks += [_reply(each) for each in comment_commands.of_pull(connection, project.id, number)[-1:] if each.outcome]
    blocks += next_steps(connection, project, compared, number)
    groups = list(_groups(context, rows, links, _room_after(blocks) - JOBS_BYTES))
    blocks += groups
    blocks += [other_jobs_group(jobs, is_open=bool(failing_jobs) and not groups)] if jobs else []
    blocks += full_tables(context, rows, _room_after(blocks))
    return "\n\n".join(blocks) + "\n"


def _room_after(blocks: Sequence[str]) -> int:
    return COMMENT_BYTES - _FRAMES - sum(map(markdown.size, blocks))


def _opening(comparison: Comparison, number: int, links: Links) -> Iterator[str]:
    lines = [
        f"Benchmarks as of commit {_commit(comparison.head)} with merge base {_commit(comparison.base)}"
        f" · {markdown.link('Full report', links.pull(number))} · {markdown.link('Paceline dashboard', links.project)}"
    ]
    if comparison.awaiting:
        lines.append(
            f"⏳ Still waiting for {markdown.listed([markdown.prose(a, 100) for a in comparison.awaiting], 8)}."
        )
    in_title = comparison.status == "inconclusive"
    lines += [f"⚠️ {markdown.prose(doubt)}" for doubt in comparison.doubts[in_title:]]
    if comparison.status in ("clean", "inconclusive") and (seen := sensitivity(comparison)):
        lines.append(seen)
    if added := sum(row.verdict == "added" and not row.doubt for row in comparison.rows):
        lines.append(f"{plural(added, 'result')} had no baseline.")
    yield "\n".join(lines)
    if notes := [markdown.prose(note) for note in comparison.notes]:
        more = [f"{len(notes) - _MOST_NOTES:,} more notes are in the full report."] if len(notes) > _MOST_NOTES else []
        yield "\n>\n".join(f"> {note}" for note in notes[:_MOST_NOTES] + more)


def _reply(command: CommentCommand) -> str:
    written = markdown.code(f"/paceline {command.name} {command.argument}")
    return f"💬 {written} from {markdown.code(command.author)}: {markdown.prose(command.outcome or '')}."


def _commit(sha: str) -> str:
    # Both forges link a bare SHA to its commit.
    return short_sha(sha) if re.fullmatch("[0-9a-f]{40,}", sha) else markdown.prose(sha)


def _groups(context: RowContext, rows: Sequence[Row], links: Links, room: int) -> Iterator[str]:
    tables = GroupTable(context, links)
    filled = [(group, members) for group in GROUPS if (members := list(filter(group.holds, rows)))]
    for position, (group, members) in enumerate(filled):
        body = tables.render(group, members, room // 2)
        if group is ON_TRUNK:
            body = f"{_rebase_advice(context, members)}\n\n{body}"
        room -= markdown.size(body)
        yield markdown.details(
            f"<b>{group.title}</b> ({len(members):,})", body, is_open=position == 0 and group.may_open
        )


def _rebase_advice(context: RowContext, rows: Sequence[Row]) -> str:
    if good := context.newest_good_commit(rows):
        return f"Not caused by this change. The newest good trunk commit to rebase onto is {_commit(good)}."
    return "Not caused by this change. No recent trunk commit runs them all, so a rebase will not help yet."
