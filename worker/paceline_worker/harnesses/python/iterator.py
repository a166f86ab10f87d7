"""One side's process in a pair, stepping through the suite. It is replaced when it dies, and goes on where it was."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from paceline.errors import PacelineError
from paceline.wire import Identity
from paceline_worker.checkouts.workspace import Workspace
from paceline_worker.harnesses.python.process import BenchmarkError, MeasuringProcess
from paceline_worker.measuring.benchmarks import BenchFunction, Benchmark, build_benchmarks, list_functions
from paceline_worker.measuring.error_text import publishable
from paceline_worker.measuring.skips import Skips
from paceline_worker.measuring.suite import Suite


class Walker:
    def __init__(self, workspace: Workspace, suite: Suite, start: Callable[[], MeasuringProcess]) -> None:
        self._workspace, self._suite, self._start = workspace, suite, start
        self._process: MeasuringProcess | None = None
        self._functions: dict[Path, dict[str, BenchFunction] | str] = {}  # Or the error of importing the file.
        self._function: BenchFunction | None = None
        self._benchmarks: Iterator[Benchmark] | None = None
        self._position = 0
        self._is_exhausted = False
        self.seen: list[Identity] = []  # Of the current function, in order.
        self.uses_project = not workspace.folder  # Whether anything but the suite came from the checkout.
        self.current: Benchmark | None = None
        self.error: str | None = None  # Why the current function gave no more Timers.
        self.skips = Skips()

    @property
    def process(self) -> MeasuringProcess:
        if not (self._process and self._process.alive):
            self._process, self._benchmarks = self._start(), None
            self._workspace.confine(self._process)
        return self._process

    def close(self) -> None:
        if self._process:
            self._process.close()

    def kill(self) -> None:
        if self._process:
            self._process.kill()

    def function_names(self, file: Path) -> list[str]:
        """`file` is relative to the suite's root. When it cannot be imported there are none, and `error` says why."""
        if file not in self._functions:
            try:
                found = list_functions(self.process, self._suite, self._suite.root / file, self.skips)
                self._functions[file] = {function.name: function for function in found}
            except BenchmarkError as error:
                self._functions[file] = self.publishable(error)
        functions = self._functions[file]
        self.error = functions if isinstance(functions, str) else None
        return [] if isinstance(functions, str) else list(functions)

    def begin(self, file: Path, name: str) -> None:
        """Stand before the function's first Timer."""
        self.function_names(file)
        functions = self._functions[file]
        self._function = None if isinstance(functions, str) else functions.get(name)
        self._benchmarks, self._position, self._is_exhausted, self.seen, self.current = None, 0, False, [], None

    def advance(self) -> Benchmark | None:
        self.current = None
        if not self._function or (self._is_exhausted and self._position == len(self.seen)):
            return None
        try:
            process = self.process
            if not self._benchmarks:
                self._benchmarks = build_benchmarks(process, self._function, self.skips)
                for _ in range(self._position):
                    next(self._benchmarks, None)
            self.current = next(self._benchmarks, None)
        except BenchmarkError as error:
            self.error = self.publishable(error)
        if self.current:
            self.seen[self._position : self._position + 1] = [self.current.identity]
            self._position += 1
        else:
            self._is_exhausted, self._position = True, len(self.seen)
        return self.current

    def seek(self, identity: Identity) -> Benchmark | None:
        """The sides' Timers may differ, as when a suite loops over what the project offers."""
        if self.current and self.current.identity == identity:
            return self.current
        if identity in self.seen[: self._position]:
            self._benchmarks, self._position = None, self.seen.index(identity)
        while self.advance() and self.current and self.current.identity != identity:
            pass
        return self.current

    def verify_imports(self) -> None:
        if not (self._workspace.folder and self._process and self._process.alive):
            return
        with contextlib.suppress(BenchmarkError):
            imports = self._process.request("imports")
            self.uses_project |= any(Path(file) not in self._suite.files for file in imports["own"].values())
            if strays := imports["strays"]:
                name = min(strays)
                raise PacelineError(
                    f"{name} was imported from {strays[name]} and not from the checkout being measured, so both sides "
                    "would run the same code. Import it by name, and not while the interpreter starts"
                )

    def publishable(self, error: BenchmarkError) -> str:
        return publishable(str(error), self._workspace.folder or Path.cwd(), self._suite.root)
