"""What the parent can ask of a measuring process. Arguments and answers are plain JSON."""

from __future__ import annotations

import dataclasses
import inspect
import sys
from collections.abc import Callable, Generator, Iterable
from pathlib import Path
from typing import Any

import torch
from torch.utils.benchmark import Timer

from .confining import Confinement
from .importing import SuiteImporter


class Stage:
    """Holds one Timer at a time, with its generator paused at the `yield`.

    So a lazy suite needs memory for one benchmark only, and a Timer sees the loop variables and the `with` blocks
    that surrounded it when it was made.
    """

    def __init__(self, pinned_paths: int) -> None:
        self._pinned_paths = sys.path[:pinned_paths]
        self._importer = SuiteImporter(pinned_paths)
        self._timers: Generator[Timer, None, None] | None = None
        self._timer: Timer | None = None
        self._default_threads = torch.get_num_threads()

    def confine(self, checkout: str, originals: list[str]) -> None:
        """From now on, import the project from `checkout` alone."""
        self._confinement = Confinement(checkout, self._pinned_paths, originals)
        sys.meta_path.insert(0, self._confinement)

    def strays(self) -> dict[str, str]:
        return self._confinement.strays()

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
        self._timers = _timers_of(getattr(self._importer.enter(Path(file)), function), function)

    def advance(self) -> dict[str, Any] | None:
        """Build the next Timer and answer with its TaskSpec; None when the function has no more."""
        assert self._timers
        self._release()
        self._timer = next(self._timers, None)
        if self._timer is None:
            return None
        spec = self._timer._task_spec
        fields = {field.name: getattr(spec, field.name) for field in dataclasses.fields(spec)}
        return {name: None if value is None else str(value) for name, value in fields.items()}

    def time_block(self, number: int) -> float:
        """The seconds that `number` runs of the current Timer's statement take. Its setup runs first, untimed."""
        assert self._timer
        _use_threads(self._timer._task_spec.num_threads)
        # The public `timeit` would warm up and resize the thread pool around every block.
        return float(self._timer._timeit(number))

    def end(self) -> None:
        """Leave the current function, running its `finally` blocks."""
        self._release()
        timers, self._timers = self._timers, None
        if timers:
            timers.close()

    def _release(self) -> None:
        self._timer = None
        _use_threads(self._default_threads)


def _use_threads(count: int) -> None:
    if torch.get_num_threads() != count:
        torch.set_num_threads(count)


def _timers_of(function: Callable[[], object], name: str) -> Generator[Timer, None, None]:
    made = function()
    for timer in made if isinstance(made, Iterable) else [made]:
        if not isinstance(timer, Timer):
            raise TypeError(f"{name} must return or yield torch.utils.benchmark.Timer, not {type(timer).__name__}")
        yield timer
        del timer  # Its tensors go before the next one's are made.


def _source_of(function: Callable[..., object]) -> dict[str, str | None]:
    try:
        function = inspect.unwrap(getattr(function, "func", function))  # `func`: a functools.partial.
        return {"source": inspect.getsource(function), "defined_in": inspect.getsourcefile(function)}
    except (OSError, TypeError):
        return {"source": "", "defined_in": None}
