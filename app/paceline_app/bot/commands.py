"""`/paceline NAME ARGUMENT` in a comment, for people who may push to the repository."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from paceline.errors import PacelineError
from paceline.forges.http import ForgeError
from paceline.text import plural, short_sha
from paceline_app import actions
from paceline_app.analysis.pushes import newest_head, newest_measured
from paceline_app.bot.forge_access import ForgeSession
from paceline_app.store import comment_commands, runs
from paceline_app.store.comment_commands import CommentCommand
from paceline_app.workers import requests

_COMMAND = re.compile(r"\s*/paceline(?:[ \t]+(\S{1,40})([^\r\n]*))?(?:\s|$)")


class Command(NamedTuple):
    argument: str  # What must follow the name, such as REASON; empty when nothing need.
    run: Callable[[ForgeSession, CommentCommand], str]  # Says what it did, in plain text, or raises a `PacelineError`.


def _accept(session: ForgeSession, command: CommentCommand) -> str:
    database, project, number = session.service.database, session.project, command.pull_number
    with database.read() as connection:
        its_runs = runs.of_pull(connection, project.id, number)
        head = newest_head(connection, project, number, its_runs)
    # After an outage this may run long after it was written, and must not accept what its author never saw.
    if not any(run.pull_head == head and run.received <= command.received for run in its_runs):
        raise PacelineError("the newest push had no results when this was written")
    count = actions.accept(
        database, project, number, command.argument, command.author, head=head, known_at=command.received
    )
    return f"accepted {plural(count, 'result')}" if count else "that was accepted already"


def _withdraw(session: ForgeSession, command: CommentCommand) -> str:
    database, pattern = session.service.database, command.argument.strip("`") or "*"
    count = actions.withdraw(
        database, session.project, command.pull_number, command.author, pattern, known_at=command.received
    )
    if not count:
        raise PacelineError("nothing is accepted" if pattern == "*" else "no acceptance matches")
    return f"withdrew {plural(count, 'acceptance')}"


def _run(session: ForgeSession, command: CommentCommand) -> str:
    database, number = session.service.database, command.pull_number
    return str(requests.measure_pull(database, session.project, number, command.argument or None, command.author))


def _approve(session: ForgeSession, command: CommentCommand) -> str:
    database, project, number = session.service.database, session.project, command.pull_number
    named = command.argument.strip("`") or _shown_head(session, command)
    return f"approved {short_sha(requests.approve(database, project, number, named, command.author).head)}"


def _shown_head(session: ForgeSession, command: CommentCommand) -> str:
    """The push that was known, and so could have been read, when the command was written."""
    with session.service.database.read() as connection:
        its_runs = runs.of_pull(connection, session.project.id, command.pull_number)
        known = [run for run in its_runs if run.received <= command.received]
        if head := newest_measured(connection, session.project, command.pull_number, known):
            return head
    raise PacelineError("no push had results when this was written: write /paceline approve SHA")


COMMANDS: Mapping[str, Command] = {
    "accept": Command("REASON", _accept),
    "withdraw": Command("", _withdraw),
    "run": Command("", _run),
    "approve": Command("", _approve),
}


def parse(body: str) -> tuple[str, str] | None:
    """The name and the argument, if the comment begins with a command. One further down may be a quotation."""
    match = _COMMAND.match(body.replace("\x00", ""))
    return ((match[1] or "").lower(), (match[2] or "").strip()[:1000]) if match else None


def run_waiting(session: ForgeSession, number: int) -> None:
    database, project = session.service.database, session.project
    with database.read() as connection:
        waiting = [each for each in comment_commands.of_pull(connection, project.id, number) if not each.outcome]
    for command in waiting:
        outcome = _outcome(session, command)
        with database.write() as connection:
            comment_commands.finish(connection, project.id, command, outcome)


def _outcome(session: ForgeSession, command: CommentCommand) -> str:
    if not session.forge.may_write(command.author, command.author_id):
        return "not done, since commands need write access to the repository"
    known = COMMANDS.get(command.name)
    if not known or (known.argument and not command.argument):
        return "write " + " or ".join(f"/paceline {name} {each.argument}".strip() for name, each in COMMANDS.items())
    try:
        return known.run(session, command)
    except ForgeError:
        raise  # The command stays waiting.
    except PacelineError as error:
        return f"not done, since {error}"
