"""Adapts files of `bench_*` functions, which return or yield Timers. Each function is a group.

A generator stays paused at its `yield` while that Timer is measured. So a lazy suite needs memory for one benchmark
only, and a Timer sees the loop variables and the `with` blocks that surrounded it when it was made.
"""

from __future__ import annotations

import contextlib
import inspect
import itertools
import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch.utils.benchmark import Timer

from . import cpp, cuda
from .errors import NO_GPU, NotApplicableError, explain, reason_to_skip
from .importing import SuiteImporter
from .server import Adapter, Offer
from .timer_target import TimerTarget, use_threads
from .work import stated_work

_PARAMS = ("sub_label", "description", "env")


def _matmul_precision() -> str:
    with contextlib.suppress(RuntimeError):  # It refuses to say once the setting has been made for a single backend.
        return torch.get_float32_matmul_precision()
    return "highest"


# How to read each of them, and how to set it.
_GLOBAL_SETTINGS: list[tuple[Callable[[], Any], Callable[[Any], object]]] = [
    (torch.is_grad_enabled, torch.set_grad_enabled),
    (torch.get_default_dtype, torch.set_default_dtype),
    # Setting the default device to the CPU would leave a mode behind that slows every operator down.
    (torch.get_default_device, lambda device: torch.set_default_device(None if device.type == "cpu" else device)),
    (torch.are_deterministic_algorithms_enabled, torch.use_deterministic_algorithms),
    (torch.is_anomaly_enabled, torch.set_anomaly_enabled),
    (torch._C._get_cudnn_benchmark, torch._C._set_cudnn_benchmark),
    (torch._C._get_mkldnn_enabled, torch._C._set_mkldnn_enabled),
    (_matmul_precision, torch.set_float32_matmul_precision),
]


def open_suite(serve: Callable[[Adapter], None], root: str, files: list[str], pinned_paths: int) -> None:
    serve(_TimerSuite(Path(root), files, pinned_paths))


class _TimerSuite:
    forks = False

    def __init__(self, root: Path, files: list[str], pinned_paths: int) -> None:
        self._root, self.files = root, files
        self._importer = SuiteImporter(pinned_paths)
        self._default_threads = torch.get_num_threads()

    def collect(self, file: str) -> list[dict[str, Any]]:
        """The file's functions in the order of their definition, less those that it imports from another suite file."""
        others = {str(self._root / other) for other in self.files if other != file}
        groups = []
        for name, function in list(vars(self._importer.enter(self._root / file)).items()):
            if name.startswith("bench_") and callable(function):
                source, defined_in = _source_of(function)
                if defined_in not in others or f"def {name}(" not in source:
                    groups.append({"key": name, "name": name, "source": source})
        return groups

    def run(self, file: str, key: str, offer: Offer) -> None:
        """Call the function at each point of its grid. One point that fails or is skipped does not cost the others."""
        function = getattr(self._importer.enter(self._root / file), key)
        settings = getattr(function, "__paceline__", {})  # Left by `paceline.authoring`.
        axes = settings.get("grid", {})
        for labels in itertools.product(*axes.values()):
            point = {axis: labels[index] for index, axis in enumerate(axes)}
            with _settings_restored():
                if not self._run_point(function, key, point, settings, offer):
                    return

    def _run_point(
        self, function: Callable[..., object], name: str, point: dict[str, str], settings: dict[str, Any], offer: Offer
    ) -> bool:
        arguments = {axis: settings["grid"][axis][label] for axis, label in point.items()}
        given = 0
        try:
            if settings.get("devices"):
                _require_device(arguments["device"])
            allocations = cuda.allocation_counts()
            with contextlib.closing(_items(function, arguments)) as items:
                for item in items:
                    given += 1
                    goes_on = offer(*_described(item, name, point, settings, allocations))
                    del item  # Its tensors go before the next one's are made.
                    cuda.give_back_memory()
                    use_threads(self._default_threads)
                    allocations = cuda.allocation_counts()
                    if not goes_on:
                        return False
        except Exception as error:
            if reason := reason_to_skip(error):
                return offer({"params": point, "skipped": reason, "after": given}, None)
            if not point:
                raise
            # With nothing given, this is the name that a Timer with default arguments would have had.
            return offer({"params": point if given else {"num_threads": "1", **point}, "error": explain(error)}, None)
        return True


@contextlib.contextmanager
def _settings_restored() -> Iterator[None]:
    """Undo what a function leaves in torch's global state, so that no benchmark depends on those before it."""
    saved = [(read, write, read()) for read, write in _GLOBAL_SETTINGS]
    try:
        yield
    finally:
        for read, write, value in saved:
            if read() != value:
                write(value)
        # Functions that compile the same code share its cache, and past the limit of that they would run uncompiled.
        if dynamo := sys.modules.get("torch._dynamo"):
            dynamo.reset()


def _items(function: Callable[..., object], arguments: dict[str, object]) -> Generator[object, None, None]:
    made = function(**arguments)
    yield from made if isinstance(made, Iterable) and not callable(made) else [made]


def _described(
    item: object, name: str, point: dict[str, str], settings: dict[str, Any], allocations: dict[int, int]
) -> tuple[dict[str, Any], TimerTarget | None]:
    if own := getattr(item, "__paceline_metric__", None):
        return {**own, "params": {**own["params"], **point}}, None
    work = stated_work(settings.get("work"), item)
    if callable(item) and "stress" in settings:
        item = Timer("call()", globals={"call": item})
    if not isinstance(item, Timer):
        raise TypeError(f"{name} must return or yield torch.utils.benchmark.Timer, not {type(item).__name__}")
    spec = item._task_spec
    params = {key: text for key in _PARAMS if getattr(spec, key) is not None and (text := str(getattr(spec, key)))}
    description = {
        "label": None if spec.label is None else str(spec.label),
        "params": {**params, **point, "num_threads": str(spec.num_threads)},
        "code": [spec.stmt, spec.setup, spec.global_setup],
        "threads": spec.num_threads,
        "compiles": cpp.needs_compiling(item),
        "instruments": settings.get("instruments", ()),
        "stress": settings.get("stress"),
        "work": work,
    }
    return description, TimerTarget(item, allocations)


def _require_device(name: str) -> None:
    device = torch.device(name)
    if device.type in ("cpu", "meta"):
        return
    backend = getattr(torch, device.type, None)
    if not (backend and backend.is_available() and (device.index or 0) < backend.device_count()):
        raise NotApplicableError(NO_GPU if name == "cuda" else f"torch finds no {name} device here")


def _source_of(function: Callable[..., object]) -> tuple[str, str | None]:
    """A function's source, and the file that defines it."""
    try:
        function = inspect.unwrap(getattr(function, "func", function))  # `func`: a functools.partial.
        return inspect.getsource(function), inspect.getsourcefile(function)
    except (OSError, TypeError):
        return "", None
