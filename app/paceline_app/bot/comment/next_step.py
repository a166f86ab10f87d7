"""The comment's paragraphs that ask for an approval, or say how to measure both sides in turn."""

from collections.abc import Iterator

from paceline.text import listed
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project
from paceline_app.workers import by_hand
from paceline_app.workers.pulls import ComparedPull
from paceline_report.comment import markdown
from paceline_report.comment.markdown import code

_MOST_SUITES = 3


def next_steps(connection: Connection, project: Project, compared: ComparedPull) -> Iterator[str]:
    if compared.plan.unapproved:
        command = code(f"/paceline approve {compared.plan.unapproved}")
        yield f"🔒 Workers will measure this push once someone with write access has read it and comments {command}."
    commands, undeclared = by_hand.of_pull(connection, project, compared)
    if commands:
        advice = "No worker is live to confirm this. To measure both sides in turn, run from the repository's top:"
        yield f"{advice}\n{markdown.shell_block(commands)}"
    if undeclared:
        names = listed([code(name, 60) for name in undeclared], _MOST_SUITES)
        subject = "the suite" if len(undeclared) == 1 else "each suite"
        yield (
            f"Declaring {subject} in `paceline.toml` under its name, {names}, "
            "lets `paceline ab` or a worker measure both sides in turn to confirm this."
        )
