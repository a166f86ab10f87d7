"""What a person can do about rows in doubt, when no worker is seeing to them."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence

from sqlalchemy import Connection

from paceline.comparison import Row
from paceline.jobs import is_git_sha
from paceline_app.analysis.comparisons import Compared, measured_streams
from paceline_app.bot.comment.markdown import code
from paceline_app.fleet.needs import Measured, is_doubtful
from paceline_app.store import runs, workers
from paceline_app.store.projects import Project

_MOST_LINES, _MOST_NAMES = 3, 8
_LONGEST_LINE = 600


def next_steps(connection: Connection, project: Project, compared: Compared, number: int) -> Iterator[str]:
    doubtful = defaultdict(list)
    for row in filter(is_doubtful, compared.comparison.rows):
        doubtful[row.testbed, row.suite].append(row)
    if compared.needs.unapproved:
        command = code(f"/paceline approve {compared.needs.unapproved}")
        yield f"🔒 Workers will measure this push once someone with write access has read it and comments {command}."
    live = workers.places(workers.of_project(connection, project.id), live=True) if doubtful else set()
    unattended = [each for each in measured_streams(compared) if each.place in doubtful.keys() - live]
    lines = [line for each in unattended[:_MOST_LINES] if (line := _ab(connection, each, doubtful[each.place], number))]
    if lines:
        fence = "`" * max(3, 1 + max(map(len, re.findall("`+", "".join(lines))), default=0))
        advice = "No worker is live to confirm this. To measure both sides in turn, run from the repository's top:"
        yield "\n".join([advice, f"{fence}sh", *lines, fence])


def _ab(connection: Connection, measured: Measured, rows: Sequence[Row], number: int) -> str | None:
    """People paste this into a shell, and the names in it may be a stranger's."""
    run, (testbed, suite) = measured.newest, measured.place
    if not (run.pull_base and is_git_sha(run.pull_base) and is_git_sha(run.sha)):
        return None
    path = runs.contexts(connection, [run.id])[run.id].get("suite_path") or ("SUITE" if suite == "default" else suite)
    start = ["paceline", "ab", run.pull_base[:12], run.sha[:12], f"./{path}" if path.startswith("-") else path]
    names = list(dict.fromkeys(row.name for row in rows))
    selection = [word for name in names for word in ("-k", name)] if len(names) <= _MOST_NAMES else []
    # With a service set, these file the result under the pull request, which settles the comment.
    place = ["--pull", str(number), "--testbed", testbed, "--suite", suite]
    # CI's merge commit is on no branch, so a clone does not have it.
    fetch = "" if run.sha == run.pull_head else f"git fetch origin {run.sha} && "
    lines = (fetch + shlex.join(words) for words in ([*start, *selection, *place], [*start, *place]))
    return next((line for line in lines if len(line) <= _LONGEST_LINE and line.isprintable()), None)
