"""The service's comment on a pull request: the shared one, with history, replies, next steps and other CI jobs."""

from collections.abc import Iterable

from paceline.comparison import Comparison
from paceline_app.analysis import judged
from paceline_app.bot.comment.next_step import next_steps
from paceline_app.bot.comment.other_jobs import other_jobs_group
from paceline_app.bot.comment.stored_context import StoredContext
from paceline_app.links import Links
from paceline_app.store import checks, comment_commands
from paceline_app.store.comment_commands import CommentCommand
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project
from paceline_app.workers.pulls import ComparedPull
from paceline_report.comment import markdown, render_comment


def comment_on_pull(connection: Connection, project: Project, compared: ComparedPull, number: int, links: Links) -> str:
    """Needs the transaction that made `compared`."""
    sources = judged.sources_of_push(connection, project, compared.push)
    context = StoredContext(connection, project, sources, links, number)
    return comment_in(context, compared.comparison, next_steps(connection, project, compared))


def comment_in(context: StoredContext, comparison: Comparison, steps: Iterable[str] = ()) -> str:
    connection, project, number = context.connection, context.project, context.number
    jobs = checks.other_jobs(connection, project.id, number, comparison.head) if project.settings.bot.other_jobs else []
    replies = [_reply(each) for each in comment_commands.of_pull(connection, project.id, number)[-1:] if each.outcome]
    return render_comment(
        project.name, comparison, context, [*replies, *steps], other_jobs_group(jobs) if jobs else None
    )


def _reply(command: CommentCommand) -> str:
    written = markdown.code(f"/paceline {command.name} {command.argument}")
    return f"💬 {written} from {markdown.code(command.author)}: {markdown.prose(command.outcome or '')}."
