"""Reads pickled `torch.utils.benchmark` Measurements without torch, and without running anything that they name."""

import io
import pickle
import pickletools
from typing import Any

from paceline.errors import PacelineError
from paceline.formats.source import is_pickle

_TORCH = "torch.utils.benchmark.utils.common"
_MEMO_WRITES = {"PUT", "BINPUT", "LONG_BINPUT"}


class _Fields:
    """Stands in for Measurement, TaskSpec and Compare, and only keeps their fields."""

    __slots__ = ("fields",)

    def __setstate__(self, state: object) -> None:
        self.fields = state


class _Dropped:
    """Stands in for what is not read, such as the NumPy values that a Fuzzer leaves in `metadata`."""

    __slots__ = ()

    def __init__(self, *_: object) -> None: ...

    def __setstate__(self, _: object) -> None: ...


def _reconstruct(*_: object) -> _Fields:
    return _Fields()


def _as_latin_1(text: object, _: object) -> object:
    """Before protocol 3, bytes are written as text to be encoded. `_inner_pickle` does that, once for each text."""
    return text


_ALLOWED: dict[tuple[str, str], object] = {
    (_TORCH, "Measurement"): _Fields,
    (_TORCH, "TaskSpec"): _Fields,
    ("torch.utils.benchmark.utils.compare", "Compare"): _Fields,
    ("torch.utils.benchmark.utils.compare", "Colorize"): _Dropped,
    ("copy_reg", "_reconstructor"): _reconstruct,
    ("__builtin__", "object"): _Dropped,
    ("_codecs", "encode"): _as_latin_1,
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
    """Every Measurement in the file's pickles, however they are nested in lists and dicts, as plain fields.

    PyTorch's example of Compare pickles each Measurement by itself, so a pickle may hold others, one level deep.
    """
    measurements = []
    for item in _leaves(_load_all(data)):
        items = _leaves(_load_all(inner)) if (inner := _inner_pickle(item)) else [item]
        measurements += [_plain(fields) for fields in map(_fields_of, items) if "raw_times" in fields]
    return measurements


def _inner_pickle(item: object) -> bytes | None:
    data = item.encode("latin-1", "replace") if isinstance(item, str) else item
    return data if isinstance(data, bytes) and is_pickle(data) else None


def _load_all(data: bytes) -> list[object]:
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
    return loaded


def _check_sizes(stream: io.BytesIO, size: int) -> None:
    """The unpickler allocates whatever a length or an index asks for, so first see that each is within the file."""
    for opcode, argument, _ in pickletools.genops(stream):
        if (opcode.name in _MEMO_WRITES or opcode.name == "FRAME") and isinstance(argument, int) and argument > size:
            raise ValueError("a length reaches beyond the end")


def _leaves(loaded: list[object]) -> list[object]:
    """What the lists, tuples, dicts and Compares in `loaded` hold, in order, and each only once."""
    leaves = []
    seen: set[int] = set()
    pending: list[object] = [loaded]
    while pending:
        item = pending.pop()
        if id(item) in seen:
            continue
        seen.add(id(item))
        if isinstance(item, list | tuple | dict):
            pending.extend(reversed(list(item.values() if isinstance(item, dict) else item)))
        elif compared := _fields_of(item).get("_results"):
            pending.append(compared)
        else:
            leaves.append(item)
    return leaves


def _fields_of(item: object) -> dict[str, object]:
    fields = getattr(item, "fields", None)
    return fields if isinstance(fields, dict) else {}


def _plain(measurement: dict[str, object]) -> dict[str, object]:
    spec = _fields_of(measurement.get("task_spec"))
    return measurement | {"task_spec": {key: value for key, value in spec.items() if isinstance(value, str | int)}}
