"""What a CI job shows on its own page: the step summary and warnings."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from paceline.errors import PacelineError
from paceline.text import printable
from paceline_worker.display.terminal import note


def write_summary(body: str) -> None:
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(summary).open("a", encoding="utf-8") as file:
            file.write(body)


def warn(text: str) -> None:
    """In GitHub Actions it also shows on the job's page."""
    is_actions = os.environ.get("GITHUB_ACTIONS") == "true"
    note(f"::warning::{printable(text).replace('%', '%25')}" if is_actions else f"Warning: {text}")


@contextlib.contextmanager
def only_warning(what: str) -> Iterator[None]:
    try:
        yield
    except PacelineError as error:
        warn(f"{what}: {error}")
