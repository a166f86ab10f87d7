"""What a person can do about rows that need confirmation, when no worker is seeing to them."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from paceline.comparison import Row
from paceline.instrument_metrics import instruments_of, stress_threads_of
from paceline.jobs import is_git_sha
from paceline_app.store import run_contexts, workers
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project
from paceline_app.workers.jobs_of_push import StreamRuns
from paceline_app.workers.pull_plans import needs_confirmation
from paceline_app.workers.pulls import ComparedPull

_MOST_LINES, _MOST_NAMES = 3, 8
_LONGEST_LINE = 600


class ByHand(NamedTuple):
    commands: list[str]  # Each measures one stream's unconfirmed rows in turn.
    undeclared: list[str]  # Suites that no command can measure until they are declared.


def of_pull(connection: Connection, project: Project, compared: ComparedPull) -> ByHand:
    """It names only what will work."""
    lines, undeclared = [], []
    for measured, rows in _unattended(connection, project, compared):
        suite_path = run_contexts.get(connection, measured.newest.id).suite_path
        if not suite_path:
            undeclared.append(measured.stream_key[1])
        elif line := _ab_line(measured, suite_path, rows, compared.push.number):
            lines.append(line)
    return ByHand(lines[:_MOST_LINES], list(dict.fromkeys(undeclared)))


def _unattended(connection: Connection, project: Project, compared: ComparedPull) -> list[tuple[StreamRuns, list[Row]]]:
    """The streams that no live worker offers and whose commits git could check out, with their unconfirmed rows."""
    unconfirmed = defaultdict(list)
    for row in filter(needs_confirmation, compared.comparison.rows):
        unconfirmed[row.testbed, row.suite].append(row)
    if not unconfirmed:
        return []
    live = workers.offered_streams(workers.of_project(connection, project.id), live=True)
    found = []
    for measured in compared.measured_streams:
        key, run = measured.stream_key, measured.newest
        if key in unconfirmed and key not in live and is_git_sha(run.pull_base) and is_git_sha(run.sha):
            found.append((measured, unconfirmed[key]))
    return found


def _instrument_flags(rows: Sequence[Row]) -> list[str]:
    """The flags without which `ab` would measure only the time of these rows' benchmarks."""
    series = [row.identity for row in rows]
    threads = stress_threads_of(series)
    return [*(f"--instrument={name}" for name in instruments_of(series)), *([f"--stress={threads}"] if threads else [])]


def _ab_line(measured: StreamRuns, suite_path: str, rows: Sequence[Row], number: int) -> str | None:
    """The command, unless it is too long or not printable. People paste it, and its names may be a stranger's."""
    run, (testbed, suite) = measured.newest, measured.stream_key
    assert run.pull_base
    if suite_path.startswith("-"):
        suite_path = f"./{suite_path}"  # Never an option.
    start = ["paceline", "ab", run.pull_base[:12], run.sha[:12], suite_path, *_instrument_flags(rows)]
    names = list(dict.fromkeys(row.name for row in rows))
    selection = [word for name in names for word in ("-k", name)] if len(names) <= _MOST_NAMES else []
    # With a service set, these file the result under the pull request, which settles the comment.
    destination = ["--pull", str(number), "--testbed", testbed, "--suite", suite]
    # CI's merge commit is on no branch, so a clone does not have it.
    fetch = "" if run.sha == run.pull_head else f"git fetch origin {run.sha} && "
    for words in ([*start, *selection, *destination], [*start, *destination]):
        line = fetch + shlex.join(words)
        if len(line) <= _LONGEST_LINE and line.isprintable():
            return line
    return None
