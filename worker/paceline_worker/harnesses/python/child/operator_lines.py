"""torch's operators, with their dtypes and shapes, under the Python lines that called them."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import torch
from torch.autograd import profiler

from .cuda import is_runtime_call
from .line_marks import MARK, ROOT, LineMarks
from .target import Target

_MOST_ARGUMENTS = 4
_CPU = torch._C._autograd.DeviceType.CPU
_DTYPES = {
    "float": "float32", "double": "float64", "c10::Half": "float16", "c10::BFloat16": "bfloat16",
    "long int": "int64", "long": "int64", "int": "int32", "short int": "int16", "signed char": "int8",
    "unsigned char": "uint8", "c10::complex<float>": "complex64", "c10::complex<double>": "complex128",
}  # fmt: skip
_NOT_TENSORS = ("", "Scalar", "ScalarList", "GenericList", "TensorList", "None")


def operators_by_stack(target: Target, number: int, on_gpu: bool) -> list[dict[str, Any]]:
    """For one call: the `calls` and `seconds` of each operator `name` at each `stack`. On a GPU, its kernels' time."""
    recording: Any = profiler.profile(use_kineto=True, record_shapes=True, use_device="cuda" if on_gpu else None)
    tracer = LineMarks()

    @contextlib.contextmanager
    def watching() -> Iterator[None]:
        with recording, tracer:
            yield

    target.run_within(number, watching())
    if tracer.is_spent:  # Such a benchmark's time is in Python, and not in operators.
        return []
    costs, stacks = _costs(recording.kineto_results.events(), on_gpu), tracer.stacks()
    return [
        {"stack": stacks[line], "name": name, "calls": calls / number, "seconds": nanoseconds / 1e9 / number}
        for (line, name), (calls, nanoseconds) in costs.items()
    ]


def _costs(events: list[Any], on_gpu: bool) -> dict[tuple[int, str], list[int]]:
    """The calls and nanoseconds of the outermost operators, by line and name."""
    costs: dict[tuple[int, str], list[int]] = defaultdict(lambda: [0, 0])
    launched_by: dict[int, list[int]] = {}
    kernels = [one for one in events if on_gpu and one.device_type() != _CPU and not one.is_user_annotation()]
    launchers = {kernel.linked_correlation_id() for kernel in kernels} - {0}  # A compiled kernel's has its bare name.
    line, busy_until, cost = ROOT, 0, [0, 0]
    for event in sorted((one for one in events if one.device_type() == _CPU), key=lambda one: one.start_ns()):
        if (name := event.name()).startswith(MARK):
            line = int(name[len(MARK) :])
        elif _is_operator(name) or (event.correlation_id() in launchers and not is_runtime_call(name)):
            if event.start_ns() >= busy_until:
                busy_until, cost = event.start_ns() + event.duration_ns(), costs[line, _signature(event)]
                cost[0] += 1
                cost[1] += 0 if on_gpu else event.duration_ns()
            launched_by[event.correlation_id()] = cost
    for kernel in kernels:
        launched_by.get(kernel.linked_correlation_id(), [0, 0])[1] += kernel.duration_ns()
    return costs


def _is_operator(name: str) -> bool:
    return "::" in name and not name.startswith(("autograd::", "torch::autograd::", "profiler::"))


def _signature(event: Any) -> str:
    """`aten::mm(float32[64, 32], float32[32, 8])`."""
    arguments = zip(event.dtypes(), event.shapes())  # noqa: B905  Python 3.9 has no `strict`.
    tensors = [f"{_DTYPES.get(dtype, dtype)}{shape}" for dtype, shape in arguments if dtype not in _NOT_TENSORS]
    return f"{event.name()}({', '.join(tensors[:_MOST_ARGUMENTS] + ['…'] * (len(tensors) > _MOST_ARGUMENTS))})"
