"""Shows on stderr how far measuring has come: a bar on a terminal, a line for each process in a log."""

import sys
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Column

from paceline.text import printable
from paceline.wire import Identity
from paceline_worker.display import terminal


class ProgressDisplay:
    """The observer of a measurement that a person waits for."""

    def __init__(self, title: str, processes: int | None) -> None:
        """`processes` is the number of rounds, or None when they are pairs, as many as it takes."""
        self._title, self._processes = title, processes
        self._logged_round: int | None = None
        console = Console(stderr=True)
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=20),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.fields[benchmark]}", markup=False, table_column=Column(no_wrap=True, ratio=1)),
            console=console,
            transient=True,
            expand=True,
            auto_refresh=False,  # A thread that redraws would compete with the benchmark.
            redirect_stdout=False,
            disable=not console.is_interactive,
        )
        self._task = self._bar.add_task(title, total=None, benchmark="starting")

    def __enter__(self) -> Self:
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def measuring(self, identity: Identity, round_: int, done: int, total: int | None) -> None:
        count = f"process {round_ + 1} of {self._processes}" if self._processes else f"pair {round_ + 1}"
        stage = f"{self._title}: {count}"
        name = printable(str(identity))
        self._bar.update(self._task, description=stage, completed=done, total=total, benchmark=name, refresh=True)
        if self._bar.disable and round_ != self._logged_round:
            self._logged_round = round_
            terminal.note(stage)

    def note(self, text: str) -> None:
        terminal.note(text)

    def output(self, printed: bytes) -> None:
        sys.stderr.write(printed.decode(errors="replace"))
        sys.stderr.flush()
