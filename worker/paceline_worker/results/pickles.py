"""Reads pickled `torch.utils.benchmark` Measurements without torch, and without running anything that they name."""

import io
import pickle
import pickletools
from typing import Any

from paceline.errors import PacelineError

_TORCH = "torch.utils.benchmark.utils.common"
_MEMO_WRITES = {"PUT", "BINPUT", "LONG_BINPUT"}


class _Fields:
    """Stands in for Measurement and TaskSpec, and only keeps their fields."""

    __slots__ = ("fields",)

    def __setstate__(self, state: object) -> None:
        self.fields = state


class _Dropped:
    """Stands in for the NumPy values that a Fuzzer leaves in `metadata`, which is not read."""

    __slots__ = ()

    def __init__(self, *_: object) -> None: ...

    def __setstate__(self, _: object) -> None: ...


def _reconstruct(*_: object) -> _Fields:
    return _Fields()


_ALLOWED: dict[tuple[str, str], object] = {
    (_TORCH, "Measurement"): _Fields,
    (_TORCH, "TaskSpec"): _Fields,
    ("copy_reg", "_reconstructor"): _reconstruct,
    ("__builtin__", "object"): _Dropped,
    ("_codecs", "encode"): _Dropped,
    ("numpy", "ndarray"): _Dropped,
    ("numpy", "dtype"): _Dropped,
    ("torch", "Size"): _Dropped,
    **{
        (f"numpy.{core}.{module}", name): _Dropped
        for core in ("core", "_core")
        for module, name in (("multiarray", "_reconstruct"), ("multiarray", "scalar"), ("numeric", "_frombuffer"))
    },
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED:
            raise PacelineError(f"the pickle names {module}.{name}, and only Measurements may be loaded")
        return _ALLOWED[module, name]


def unpickle_measurements(data: bytes) -> list[dict[str, object]]:
    """Every Measurement in the file's pickles, however they are nested in lists and dicts, as plain fields."""
    stream = io.BytesIO(data)
    loaded = []
    while (start := stream.tell()) < len(data):
        try:
            _check_sizes(stream, len(data))
            stream.seek(start)
            loaded.append(_Unpickler(stream).load())
        except PacelineError:
            raise
        except Exception as error:  # noqa: BLE001  (Damaged pickles raise errors of any type.)
            raise PacelineError(f"the pickle is cut off or damaged near byte {stream.tell():,}: {error}") from None
    return [_plain(measurement) for measurement in _measurements_in(loaded)]


def _check_sizes(stream: io.BytesIO, size: int) -> None:
    """The unpickler allocates whatever a length or an index asks for, so first see that each is within the file."""
    for opcode, argument, _ in pickletools.genops(stream):
        if (opcode.name in _MEMO_WRITES or opcode.name == "FRAME") and isinstance(argument, int) and argument > size:
            raise ValueError("a length reaches beyond the end")


def _measurements_in(loaded: list[object]) -> list[dict[str, object]]:
    measurements = []
    seen: set[int] = set()
    pending: list[object] = [loaded]
    while pending:
        item = pending.pop()
        if id(item) in seen:
            continue
        seen.add(id(item))
        if isinstance(item, list | tuple | dict):
            pending.extend(reversed(list(item.values() if isinstance(item, dict) else item)))
        elif "raw_times" in (fields := _fields_of(item)):
            measurements.append(fields)
    return measurements


def _fields_of(item: object) -> dict[str, object]:
    fields = getattr(item, "fields", None)
    return fields if isinstance(fields, dict) else {}


def _plain(measurement: dict[str, object]) -> dict[str, object]:
    spec = _fields_of(measurement.get("task_spec"))
    return measurement | {"task_spec": {key: value for key, value in spec.items() if isinstance(value, str | int)}}
