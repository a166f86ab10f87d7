"""What the parent can ask of a measuring process. Arguments and answers are plain JSON."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

import torch
from torch.utils.benchmark import Timer

from . import callgrind, cpp, cuda, profiling
from .import_isolation import Confinement
from .importing import LibraryLender, SuiteImporter
from .skipping import NotApplicableError
from .stress import StressRun
from .timer_suite import Built, build


class Stage:
    """Holds one Timer at a time, with its generator paused at the `yield`.

    So a lazy suite needs memory for one benchmark only, and a Timer sees the loop variables and the `with` blocks
    that surrounded it when it was made.
    """

    def __init__(self, pinned_paths: int) -> None:
        self._pinned_paths = sys.path[:pinned_paths]
        self._importer = SuiteImporter(pinned_paths)
        self._rest: Generator[Built, None, None] | None = None
        self._built: Built | None = None
        self._gpus: list[int] | None = None  # Those that the current Timer uses, once known.
        self._allocations: dict[int, int] = {}  # By GPU, before the current Timer was built.
        self._stress: StressRun | None = None
        self._default_threads = torch.get_num_threads()

    def lend_library(self, folder: str) -> None:
        sys.meta_path.append(LibraryLender(folder))

    def confine(self, checkout: str, originals: list[str]) -> None:
        """From now on, import the project from `checkout` alone."""
        self._confinement = Confinement(checkout, self._pinned_paths, originals)
        sys.meta_path.insert(0, self._confinement)

    def imports(self) -> dict[str, dict[str, str]]:
        return self._confinement.imports()

    def functions(self, file: str) -> list[dict[str, Any]]:
        """Import a file, and describe its `bench_*` functions in the order of their definition."""
        module = self._importer.enter(Path(file))
        return [
            {"name": name, **_source_of(function)}
            for name, function in list(vars(module).items())
            if name.startswith("bench_") and callable(function)
        ]

    def begin(self, file: str, function: str) -> None:
        """Leave the current function, and stand before the first Timer of this one."""
        self.end()
        self._rest = build(getattr(self._importer.enter(Path(file)), function), function)

    def advance(self) -> dict[str, Any] | None:
        """Build the next Timer and describe it; None when the function has no more."""
        assert self._rest
        self._release()
        self._allocations = cuda.allocation_counts()
        self._built = next(self._rest, None)
        return self._built.description if self._built else None

    def needs_compiling(self) -> bool:
        return cpp.needs_compiling(self._timer())

    def compile(self, builds: str) -> None:
        cpp.load_or_compile(self._timer(), Path(builds))

    def find_gpus(self) -> list[str]:
        return [cuda.uuid_of(gpu) for gpu in self._used_gpus()]

    def time_block(self, number: int) -> float:
        """The seconds that `number` runs of the current Timer's statement take. Its setup runs first, untimed."""
        # The public `timeit` would warm up and resize the thread pool around every block.
        return float(self._timer()._timeit(number))

    def event_seconds(self, number: int, flush: bool) -> list[float]:
        if len(gpus := self._used_gpus()) != 1:
            raise NotApplicableError("CUDA events time a benchmark that uses exactly one GPU")
        return cuda.event_seconds(self._timer(), gpus[0], number, flush)

    def peak_memory(self) -> dict[str, int]:
        timer, gpus = self._timer(), self._used_gpus()
        peaks = {"tensors": profiling.peak_tensor_bytes(timer), "python": profiling.peak_python_bytes(timer)}
        return {**peaks, "cuda": cuda.peak_bytes(timer, gpus)} if gpus and cuda.counts_memory() else peaks

    def operators(self, number: int) -> dict[str, dict[str, float]]:
        return profiling.operator_table(self._timer(), number, bool(self._used_gpus()))

    def start_instrumenting(self, vgdb: list[str]) -> None:
        callgrind.start_instrumenting(vgdb)

    def count_block(self, number: int) -> None:
        callgrind.count_block(self._timer(), number)

    def start_stress(self, threads: int, seconds: int) -> None:
        self._stress = StressRun(self._timer(), threads, seconds, self._used_gpus())

    def stress_second(self, second: int) -> int:
        assert self._stress
        return self._stress.completed_in(second)

    def finish_stress(self, edges: list[float]) -> dict[str, Any]:
        assert self._stress
        return self._stress.finish(edges)

    def time_blocks(self, number: int, count: int) -> list[float]:
        """Blocks back to back, so that all but the first find the caches warm."""
        return [self.time_block(number) for _ in range(count)]

    def end(self) -> None:
        """Leave the current function, running its `finally` blocks."""
        self._release()
        rest, self._rest = self._rest, None
        if rest:
            rest.close()

    def _timer(self) -> Timer:
        """The current one, with torch set to its number of threads."""
        assert self._built
        if self._built.error:
            raise self._built.error
        assert self._built.timer
        _use_threads(self._built.timer._task_spec.num_threads)
        return self._built.timer

    def _used_gpus(self) -> list[int]:
        if self._gpus is None:
            self._gpus = cuda.gpus_used(self._timer(), self._allocations)
            cuda.synchronise_clock(self._timer(), self._gpus)
        return self._gpus

    def _release(self) -> None:
        self._built = self._gpus = self._stress = None
        cuda.give_back_memory()
        _use_threads(self._default_threads)


def _use_threads(count: int) -> None:
    if torch.get_num_threads() != count:
        torch.set_num_threads(count)


def _source_of(function: Callable[..., object]) -> dict[str, str | None]:
    try:
        function = inspect.unwrap(getattr(function, "func", function))  # `func`: a functools.partial.
        return {"source": inspect.getsource(function), "defined_in": inspect.getsourcefile(function)}
    except (OSError, TypeError):
        return {"source": "", "defined_in": None}
