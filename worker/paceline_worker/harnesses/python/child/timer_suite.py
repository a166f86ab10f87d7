"""Calls a `bench_*` function, at each point of its grid, and describes what it gives."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Generator, Iterable
from typing import Any

from torch.utils.benchmark import Timer

from .skipping import reason_to_skip, require_device

_PARAMS = ("sub_label", "description", "env")


@dataclasses.dataclass
class Built:
    description: dict[str, Any]  # For the parent: `label`, `params`, and `code`, `figure` or `skipped`.
    timer: Timer | None = None
    error: Exception | None = None  # Of a point of the grid. It is raised when the parent tries to measure this.


def build(function: Callable[..., object], name: str) -> Generator[Built, None, None]:
    """One point that fails or is skipped does not cost the others."""
    settings = getattr(function, "__paceline__", {})  # Left by `paceline.authoring`.
    axes = settings.get("grid", {})
    for labels in itertools.product(*axes.values()):
        point = {axis: labels[index] for index, axis in enumerate(axes)}
        arguments = {axis: axes[axis][label] for axis, label in point.items()}
        given = 0
        try:
            if settings.get("devices"):
                require_device(arguments["device"])
            made = function(**arguments)
            for item in made if isinstance(made, Iterable) and not callable(made) else [made]:
                given += 1
                yield _described(item, name, point, settings)
                del item  # Its tensors go before the next one's are made.
            del made
        except Exception as error:
            if reason := reason_to_skip(error):
                yield Built({"label": None, "params": point, "skipped": reason, "after": given})
            elif axes:
                # With nothing given, this is the name that a Timer with default arguments would have had.
                yield Built({"label": None, "params": point if given else {"num_threads": "1", **point}}, error=error)
            else:
                raise


def _described(item: object, name: str, point: dict[str, str], settings: dict[str, Any]) -> Built:
    if own := getattr(item, "__paceline_metric__", None):
        return Built({**own, "params": {**own["params"], **point}})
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
        "instruments": settings.get("instruments", ()),
        "stress": settings.get("stress"),
    }
    return Built(description, item)
