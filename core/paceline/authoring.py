"""What a suite may say beyond its Timers. Decorators only leave plain data on the function, for the worker to read.

Measuring processes import this, perhaps under an older Python that has nothing but torch.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, TypeVar, overload

Function = TypeVar("Function", bound=Callable[..., object])
Subject = TypeVar("Subject")

INSTRUMENTS = ("instructions", "memory", "operators", "cuda_time", "cuda_time_cold", "compile", "leaks", "profile")
STRESS_SECONDS = 5
MAX_STRESS_THREADS = 4096
LARGEST_WORK = 1e30
LARGEST_FLOOR = 100


def grid(**axes: Iterable[object]) -> Callable[[Function], Function]:
    """Call the function with every combination of these keyword arguments, which become params of its results.

    An axis is a list of values, or a dict from the text that results show to the value.
    """
    labelled = {name: _labelled(name, values) for name, values in axes.items()}

    def decorate(function: Function) -> Function:
        inner = _settings(function).get("grid", {})
        if twice := labelled.keys() & inner.keys():
            raise ValueError(f"the axis {min(twice)} is given twice")
        return _with(function, grid={**labelled, **inner})

    return decorate


def devices(*names: str) -> Callable[[Function], Function]:
    """Call the function with each of these as `device`. One that the host lacks is skipped with a notice."""
    if not names or not all(isinstance(name, str) for name in names):
        raise ValueError('name the devices, as in @paceline.devices("cpu", "cuda")')
    return lambda function: _with(grid(device=names)(function), devices=True)


def instruments(*names: str) -> Callable[[Function], Function]:
    """Measure more than time: instructions, memory, operators, cuda_time, cuda_time_cold, compile, leaks or profile."""
    if unknown := [name for name in names if name not in INSTRUMENTS]:
        raise ValueError(f"there is no instrument {unknown[0]!r}: choose from {', '.join(INSTRUMENTS)}")
    return lambda function: _with(function, instruments=[*_settings(function).get("instruments", ()), *names])


def stress(
    *, threads: int, seconds: int = STRESS_SECONDS, buckets: Iterable[float] = ()
) -> Callable[[Function], Function]:
    """Also run each of the function's Timers, or plain callables, from many threads at once.

    `buckets` are the upper bounds of the latency histogram, in seconds.
    """
    edges = [float(edge) for edge in buckets]
    if not isinstance(threads, int) or not 1 <= threads <= MAX_STRESS_THREADS:
        raise ValueError(f"threads must be a whole number from 1 to {MAX_STRESS_THREADS}, not {threads!r}")
    if not isinstance(seconds, int) or seconds < 1:
        raise ValueError(f"seconds must be a whole number, at least 1, not {seconds!r}")
    if edges != sorted(set(edges)) or not all(0 < edge < math.inf for edge in edges):
        raise ValueError("buckets must be rising, positive, finite numbers of seconds")
    return lambda function: _with(function, stress={"threads": threads, "seconds": seconds, "buckets": edges})


@overload
def work(**amounts: float) -> Callable[[Function], Function]: ...
@overload
def work(timer: Subject, /, **amounts: float) -> Subject: ...
def work(timer: object = None, /, **amounts: float) -> object:
    """State the `items`, `tokens`, `bytes` or `flops` of one call, to get a rate beside the time.

    It decorates a benchmark's function, or takes a single Timer and gives that back.
    """
    if not amounts or not amounts.keys() <= {"items", "tokens", "bytes", "flops"}:
        raise ValueError("give the work as items, tokens, bytes or flops, as in paceline.work(tokens=512)")
    for kind, amount in amounts.items():
        if not (hasattr(amount, "__float__") and 0 < float(amount) <= LARGEST_WORK):
            raise ValueError(f"{kind} must be a positive number, not {amount!r}")
    if timer is not None and not hasattr(timer, "__dict__"):
        raise TypeError(f"paceline.work takes a Timer and keywords, not {timer!r}")
    stated = {kind: float(amount) for kind, amount in amounts.items()}
    return (lambda function: _with(function, work=stated)) if timer is None else _with(timer, work=stated)


class Metric:
    """A benchmark's own number, such as a compression ratio. Return or yield it as you would a Timer.

    `exact` promises that the same code always gives the same value, so that any change is real. `floor` is the
    smallest change that matters, as a fraction, where the policy's does not suit this number.
    """

    def __init__(
        self,
        name: str,
        value: float,
        unit: str = "",
        *,
        better: Literal["lower", "higher"],
        exact: bool = False,
        floor: float | None = None,
        label: str | None = None,
        params: Mapping[str, object] | None = None,
    ) -> None:
        if not name or name == "time":
            raise ValueError("a Metric needs a name, other than `time`")
        if better not in ("lower", "higher"):
            raise ValueError(f'{name}: better must be "lower" or "higher", not {better!r}')
        if not math.isfinite(value := float(value)):
            raise ValueError(f"{name} is {value}, which cannot be stored")
        if floor is not None and not (isinstance(floor, (int, float)) and 0 <= floor <= LARGEST_FLOOR):
            raise ValueError(f"{name}: floor must be a fraction, such as 0.001 for 0.1%, not {floor!r}")
        self.__paceline_metric__ = {
            "floor": None if floor is None else float(floor),
            "label": label and str(label),
            "params": {str(key): _label(key, given) for key, given in (params or {}).items()},
            "figure": {"metric": str(name), "value": value, "unit": str(unit), "better": better, "exact": bool(exact)},
        }


def _settings(function: object) -> dict[str, Any]:
    return getattr(function, "__paceline__", {})


def _with(function: Subject, **settings: object) -> Subject:
    function.__dict__["__paceline__"] = {**_settings(function), **settings}
    return function


def _labelled(axis: str, values: Iterable[object]) -> dict[str, object]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise TypeError(f"the axis {axis} must be a list or a dict of values, not {values!r}")
    pairs = values.items() if isinstance(values, Mapping) else ((value, value) for value in values)
    labelled: dict[str, object] = {}
    for shown, value in pairs:
        if (label := _label(axis, shown)) in labelled:
            raise ValueError(f"two values of {axis} are both shown as {label}: name them in a dict")
        labelled[label] = value
    if not labelled:
        raise ValueError(f"the axis {axis} has no values")
    return labelled


def _label(axis: str, value: object) -> str:
    label = str(getattr(value, "__name__", value))
    if re.search(r" at 0x[0-9a-fA-F]+>", label):
        raise ValueError(f"a value of {axis} has no name that stays the same ({label}): name the values in a dict")
    return label
