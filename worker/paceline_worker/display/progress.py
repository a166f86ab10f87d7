"""Shows on stderr how far measuring has come: a bar on a terminal, a line for each process in a log."""

from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Column

from paceline.text import printable
from paceline.wire import Identity
from paceline_worker.display import terminal


class ProgressDisplay:
    def __init__(self, title: str, processes: int | None) -> None:
        """`processes` is None when they come in pairs, as many as it takes."""
        self._title, self._processes = title, processes
        self._logged_process: int | None = None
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

    def measuring(self, identity: Identity, process: int, done: int, total: int | None) -> None:
        count = f"process {process + 1} of {self._processes}" if self._processes else f"pair {process + 1}"
        stage = f"{self._title}: {count}"
        name = printable(str(identity))
        self._bar.update(self._task, description=stage, completed=done, total=total, benchmark=name, refresh=True)
        if self._bar.disable and process != self._logged_process:
            self._logged_process = process
            terminal.note(stage)

    def note(self, text: str) -> None:
        terminal.note(text)
