"""torch's operators, with their dtypes and shapes, under the Python lines that called them.

torch's profiler knows functions and not lines. So a tracer leaves a mark among its events at each line, and an operator
belongs to the last mark before it.
"""

from __future__ import annotations

import contextlib
import sys
from collections import defaultdict
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

import torch
from torch.autograd import profiler

from .target import Target

_MARK = "paceline line "
_MOST_MARKS = 150_000  # About a second's worth. Such a benchmark's time is in Python, and not in operators.
_MOST_ARGUMENTS = 4
_CPU = torch._C._autograd.DeviceType.CPU
_ROOT = -1
_DTYPES = {
    "float": "float32", "double": "float64", "c10::Half": "float16", "c10::BFloat16": "bfloat16",
    "long int": "int64", "long": "int64", "int": "int32", "short int": "int16", "signed char": "int8",
    "unsigned char": "uint8", "c10::complex<float>": "complex64", "c10::complex<double>": "complex128",
}  # fmt: skip
_NOT_TENSORS = ("", "Scalar", "ScalarList", "GenericList", "TensorList", "None")


def operators_by_stack(target: Target, number: int, on_gpu: bool) -> list[dict[str, Any]]:
    """For one call: the `calls` and `seconds` of each operator `name` at each `stack`. On a GPU, its kernels' time."""
    recording: Any = profiler.profile(use_kineto=True, record_shapes=True, use_device="cuda" if on_gpu else None)
    tracer = _LineMarks()

    @contextlib.contextmanager
    def watching() -> Iterator[None]:
        with recording, tracer:
            yield

    target.run_within(number, watching())
    if tracer.marks > _MOST_MARKS:
        return []
    costs, stacks = _costs(recording.kineto_results.events(), on_gpu), tracer.stacks()
    return [
        {"stack": stacks[line], "name": name, "calls": calls / number, "seconds": nanoseconds / 1e9 / number}
        for (line, name), (calls, nanoseconds) in costs.items()
    ]


class _LineMarks:
    def __init__(self) -> None:
        self._lines: dict[tuple[int, str, int, str], int] = {}  # Numbers each line, as reached from its caller's.
        self._current = _ROOT
        self.marks = 0

    def __enter__(self) -> None:
        if dynamo := sys.modules.get("torch._dynamo.eval_frame"):  # Within a compiled function it would compile us.
            code = _LineMarks._on_call.__code__
            for own in (code, *(inner for inner in code.co_consts if isinstance(inner, CodeType))):
                dynamo.skip_code(own)
        sys.settrace(self._on_call)

    def __exit__(self, *_: object) -> None:
        sys.settrace(None)

    def stacks(self) -> dict[int, list[tuple[str, int, str]]]:
        """Each numbered line with its callers, the outermost first."""
        stacks: dict[int, list[tuple[str, int, str]]] = {_ROOT: []}
        for (caller, file, line, name), number in self._lines.items():
            stacks[number] = [*stacks[caller], (file, line, name)]
        return stacks

    def _on_call(self, frame: FrameType, _event: str, _argument: object) -> Any:
        caller, code, lines = self._current, frame.f_code, self._lines
        name = getattr(code, "co_qualname", code.co_name)

        def on_line(frame: FrameType, event: str, _argument: object) -> Any:
            line = (caller, code.co_filename, frame.f_lineno or 0, name)
            self._current = caller if event == "return" else lines.setdefault(line, len(lines))
            self.marks += 1
            if self.marks > _MOST_MARKS:
                sys.settrace(None)
            with torch._C._profiler._RecordFunctionFast(f"{_MARK}{self._current}"):
                return on_line

        return on_line(frame, "line", None)


def _costs(events: list[Any], on_gpu: bool) -> dict[tuple[int, str], list[int]]:
    """The calls and nanoseconds of the outermost operators, by line and name."""
    costs: dict[tuple[int, str], list[int]] = defaultdict(lambda: [0, 0])
    launched_by: dict[int, list[int]] = {}
    line, busy_until, cost = _ROOT, 0, [0, 0]
    for event in sorted((one for one in events if one.device_type() == _CPU), key=lambda one: one.start_ns()):
        if (name := event.name()).startswith(_MARK):
            line = int(name[len(_MARK) :])
        elif "::" in name and not name.startswith(("autograd::", "torch::autograd::", "profiler::")):
            if event.start_ns() >= busy_until:
                busy_until, cost = event.start_ns() + event.duration_ns(), costs[line, _signature(event)]
                cost[0] += 1
                cost[1] += 0 if on_gpu else event.duration_ns()
            launched_by[event.correlation_id()] = cost
    for kernel in (one for one in events if on_gpu and one.device_type() != _CPU and not one.is_user_annotation()):
        launched_by.get(kernel.linked_correlation_id(), [0, 0])[1] += kernel.duration_ns()
    return costs


def _signature(event: Any) -> str:
    """`aten::mm(float32[64, 32], float32[32, 8])`."""
    arguments = zip(event.dtypes(), event.shapes())  # noqa: B905  Python 3.9 has no `strict`.
    tensors = [f"{_DTYPES.get(dtype, dtype)}{shape}" for dtype, shape in arguments if dtype not in _NOT_TENSORS]
    return f"{event.name()}({', '.join(tensors[:_MOST_ARGUMENTS] + ['…'] * (len(tensors) > _MOST_ARGUMENTS))})"
