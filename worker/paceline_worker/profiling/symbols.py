"""From addresses in compiled code to functions and lines, with those that were inlined there, by GNU binutils."""

import os
import re
import shutil
import subprocess
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from paceline.callgrind import standard_name
from paceline_worker.profiling.py_spy import CannotSampleError
from paceline_worker.profiling.source_outline import without_type_arguments

_PROGRAMS = ("addr2line", "c++filt", "nm")
_PATIENCE = 60
_PAGE = 4096
_SYSTEM = ("/usr/", "/lib", "/bin/", "/sbin/", "[")
_NOT_OF_THE_NAME = re.compile(r"::h[0-9a-f]{16}$|\[abi:\w+\]|\(anonymous namespace\)::")
_LOCATION = re.compile(r"(.*):(\d+)(?: \(discriminator \d+\))?")


class NativeFrame(NamedTuple):
    name: str
    file: str  # Its source where the line is known, and else its binary.
    line: int = 0
    is_own: bool = False  # Whether that binary was built from the project.


class Address(NamedTuple):
    binary: str
    symbol: str  # Mangled. It begins with 0x where there is none.
    address: int  # As the binary was linked, unless there is an `offset`: then only within a page.
    offset: int | None = None  # From the symbol's start.


AddressStacks = Counter[tuple[Address, ...]]  # Each with its weight. The outermost frame comes first.
NativeStacks = Counter[tuple[NativeFrame, ...]]


def check_binutils() -> None:
    if absent := [name for name in _PROGRAMS if not shutil.which(name)]:
        raise CannotSampleError(f"naming compiled code needs {absent[0]}, which is not on the PATH: install binutils")


def symbolised(stacks: AddressStacks, folders: Sequence[Path]) -> NativeStacks:
    """Lines are looked up in the binaries under `folders`, and in programs that are not the system's."""
    by_binary = defaultdict(set)
    for address in {address for stack in stacks for address in stack}:
        by_binary[address.binary].add(address)
    frames: dict[Address, list[NativeFrame]] = {}
    for binary, addresses in by_binary.items():
        is_program = not binary.startswith(_SYSTEM) and ".so" not in Path(binary).name
        is_own = (is_program or any(map(Path(binary).is_relative_to, folders))) and Path(binary).is_file()
        located = _locate(binary, addresses) if is_own else {}
        frames |= {one: located.get(one) or [NativeFrame(one.symbol, binary, 0, is_own)] for one in addresses}
    names = _demangled({frame.name for inlined in frames.values() for frame in inlined})
    named = {
        address: [frame._replace(name=standard_name(names[frame.name], address.binary)) for frame in inlined]
        for address, inlined in frames.items()
    }
    found: NativeStacks = Counter()
    for stack, weight in stacks.items():
        found[tuple(frame for address in stack for frame in named[address])] += weight
    return found


def _locate(binary: str, addresses: Collection[Address]) -> dict[Address, list[NativeFrame]]:
    """Those that have debug information, each as its function and then what was inlined in it."""
    linked = _as_linked(binary, addresses)
    asked = sorted(set(linked.values()))
    lines = iter(_output(["addr2line", "--addresses", "--functions", "--inlines", "-e", binary], map(hex, asked)))
    found: dict[int, list[NativeFrame]] = {}
    inlined: list[NativeFrame] = []
    for line in lines:
        if re.fullmatch(r"0x[0-9a-f]+", line):
            inlined = found[int(line, 16)] = []
        elif (location := _LOCATION.fullmatch(next(lines, ""))) and int(location[2]):
            inlined.insert(0, NativeFrame(line, location[1], int(location[2]), is_own=True))
    return {address: found.get(own, []) for address, own in linked.items()}


def _as_linked(binary: str, addresses: Collection[Address]) -> dict[Address, int]:
    """Versions of perf count addresses from different origins, but agree on the offset in a symbol."""
    starts = defaultdict(list)
    if any(address.offset is not None for address in addresses):
        for start, _, name in (line.split(" ", 2) for line in _output(["nm", "--defined-only", binary])):
            starts[name].append(int(start, 16))
    linked = {}
    for one in addresses:
        # Static functions may share a name.
        candidates = [one.address] if one.offset is None else [start + one.offset for start in starts[one.symbol]]
        if fitting := [candidate for candidate in candidates if (candidate - one.address) % _PAGE == 0]:
            linked[one] = fitting[0]
    return linked


def _demangled(symbols: Collection[str]) -> Mapping[str, str]:
    mangled = [symbol for symbol in symbols if re.fullmatch(r"_[\w$.]+", symbol)]
    names = dict(zip(mangled, _output(["c++filt", "--no-params"], mangled), strict=False))
    return {symbol: _plain(names.get(symbol, symbol)) for symbol in symbols}


def _plain(name: str) -> str:
    return re.sub(r"::::+", "::", without_type_arguments(_NOT_OF_THE_NAME.sub("", name))).strip(":") or name or "???"


def _output(command: Sequence[str], given: Iterable[str] = ()) -> list[str]:
    """Nothing where it fails, which leaves names as they were."""
    text, environment = "".join(f"{line}\n" for line in given), {"PATH": os.environ.get("PATH", ""), "LC_ALL": "C"}
    try:
        done = subprocess.run(
            command, input=text, capture_output=True, text=True, errors="replace", env=environment, timeout=_PATIENCE
        )
    except subprocess.TimeoutExpired:
        return []
    return done.stdout.splitlines()
