"""Brings a measuring process to a benchmark that another process found."""

from collections.abc import Callable, Iterator
from typing import Self

from paceline_worker.harnesses.python.process import BenchmarkError, MeasuringProcess, SkippedError
from paceline_worker.measuring.benchmarks import BenchFunction, Benchmark, build_benchmarks
from paceline_worker.measuring.skips import Skips


class Cursor:
    """Starts its process when first needed, and again if that dies. Seeking in the suite's order builds least."""

    def __init__(self, start: Callable[[], MeasuringProcess]) -> None:
        self._start = start
        self._process: MeasuringProcess | None = None
        self._function: BenchFunction | None = None
        self._rest: Iterator[Benchmark] = iter(())
        self._current: Benchmark | None = None
        self._skips = Skips()  # Of the current function.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if self._process:
            self._process.__exit__(error_type)

    def seek(self, wanted: Benchmark) -> tuple[MeasuringProcess, Benchmark]:
        """The process, standing at the benchmark, and the benchmark as it built it."""
        if not (self._process and self._process.alive):
            self._process = self._start()
            self._function = None
        if self._function != wanted.function or not self._advance_to(wanted):
            self._function, self._current, self._skips = wanted.function, None, Skips()
            self._rest = build_benchmarks(self._process, wanted.function, self._skips)
            self._advance_to(wanted)
        if not self._current and self._skips:
            raise SkippedError("its function reaches for a GPU first, and this instrument's process is given none")
        if not self._current:
            raise BenchmarkError(f"{wanted.function.name} did not give this benchmark again: its labels must not vary")
        return self._process, self._current

    def _advance_to(self, wanted: Benchmark) -> bool:
        if not (self._current and self._current.identity == wanted.identity):
            self._current = None  # In case building raises.
            self._current = next((found for found in self._rest if found.identity == wanted.identity), None)
        return self._current is not None
