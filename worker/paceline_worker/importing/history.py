"""What every importer gives: runs of the past, before they have a place in a project."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from paceline.formats import ReadOptions
from paceline.formats.collector import Collector
from paceline.wire import Commit, Result, ResultFile


@dataclass(frozen=True)
class ImportOptions:
    reading: ReadOptions = field(default_factory=ReadOptions)
    like: tuple[Result, ...] = ()  # Today's results, which tell what a history's names leave out.
    date_format: str | None = None


@dataclass(frozen=True)
class PastRun:
    file: ResultFile
    commit: Commit
    group: str = ""  # The source's own division: a workflow's name, a machine, a platform.
    branch: str | None = None  # None: trunk.
    facts: dict[str, str] = field(default_factory=dict)


@dataclass
class ImportedHistory:
    source: str
    groups_are: Literal["suite", "testbed"]
    groups_are_named: bool = False  # The user wrote the groups as testbeds, so even a lone one keeps its name.
    runs: list[PastRun] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # About single runs.
    advice: list[str] = field(default_factory=list)  # About the whole history.

    def add(self, place: str, found: Collector, commit: Commit, group: str, branch: str | None = None) -> None:
        if found.results:
            self.runs.append(PastRun(found.result_file(), commit, group, branch))
            self.notes += found.notes
        else:
            self.notes.append("; ".join([f"{place}: left out, since it holds no results", *found.notes[:1]]))


def commit_at(time: datetime) -> Commit:
    """Stands in for the commit of a run that has only a date."""
    label = time.astimezone(UTC).strftime("%Y-%m-%dT%H.%M.%S").removesuffix("T00.00.00")
    return Commit(sha=label, time=time)
