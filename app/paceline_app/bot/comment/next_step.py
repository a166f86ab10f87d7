"""What a person can do about rows in doubt, when no worker is seeing to them."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence

from paceline.comparison import Row
from paceline.jobs import is_git_sha
from paceline_app.bot.comment.markdown import code
from paceline_app.store import run_contexts, workers
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project
from paceline_app.workers.pull_plans import needs_confirmation
from paceline_app.workers.pulls import ComparedPull, measured_streams
from paceline_app.workers.push_jobs import StreamRuns

_MOST_LINES, _MOST_NAMES = 3, 8
_LONGEST_LINE = 600


def next_steps(connection: Connection, project: Project, compared: ComparedPull, number: int) -> Iterator[str]:
    doubtful = defaultdict(list)
    for row in filter(needs_confirmation, compared.comparison.rows):
        doubtful[row.testbed, row.suite].append(row)
    if compared.plan.unapproved:
        command = code(f"/paceline approve {compared.plan.unapproved}")
        yield f"🔒 Workers will measure this push once someone with write access has read it and comments {command}."
    live = workers.offered_streams(workers.of_project(connection, project.id), live=True) if doubtful else set()
    unattended = [each for each in measured_streams(compared) if each.stream_key in doubtful.keys() - live]
    lines = [
        line for each in unattended[:_MOST_LINES] if (line := _ab(connection, each, doubtful[each.stream_key], number))
    ]
    if lines:
        fence = "`" * max(3, 1 + max(map(len, re.findall("`+", "".join(lines))), default=0))
        advice = "No worker is live to confirm this. To measure both sides in turn, run from the repository's top:"
        yield "\n".join([advice, f"{fence}sh", *lines, fence])


def _ab(connection: Connection, measured: StreamRuns, rows: Sequence[Row], number: int) -> str | None:
    """People paste this into a shell, and the names in it may be a stranger's."""
    run, (testbed, suite) = measured.newest, measured.stream_key
    if not (run.pull_base and is_git_sha(run.pull_base) and is_git_sha(run.sha)):
        return None
    path = run_contexts.get(connection, run.id).suite_path or ("SUITE" if suite == "default" else suite)
    start = ["paceline", "ab", run.pull_base[:12], run.sha[:12], f"./{path}" if path.startswith("-") else path]
    names = list(dict.fromkeys(row.name for row in rows))
    selection = [word for name in names for word in ("-k", name)] if len(names) <= _MOST_NAMES else []
    # With a service set, these file the result under the pull request, which settles the comment.
    stream_key = ["--pull", str(number), "--testbed", testbed, "--suite", suite]
    # CI's merge commit is on no branch, so a clone does not have it.
    fetch = "" if run.sha == run.pull_head else f"git fetch origin {run.sha} && "
    lines = (fetch + shlex.join(words) for words in ([*start, *selection, *stream_key], [*start, *stream_key]))
    return next((line for line in lines if len(line) <= _LONGEST_LINE and line.isprintable()), None)
