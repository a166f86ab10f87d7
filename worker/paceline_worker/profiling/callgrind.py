"""Stacks of compiled code from Callgrind, which needs no privilege. They are weighted by instructions, not by time."""

import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from paceline_worker.profiling.symbols import Address, AddressStacks

NAME = "Callgrind"
SLOWDOWN = 50

_CALLERS = 24  # A function is counted apart for each chain of so many callers.
_LEAST_SHARE = 1e-4  # Of all instructions. What is cheaper stays with its caller.
_NAMED = re.compile(r"(\(\d+\))(?: (.*))?")


@dataclass
class _Context:
    """A function, as one chain of callers reaches it."""

    binary: str = ""
    symbol: str = ""
    own: Counter[int] = field(default_factory=Counter)  # Instructions by address.
    calls: Counter[tuple[int, str]] = field(default_factory=Counter)  # Those under each call, by address and callee.

    @property
    def instructions(self) -> int:
        return self.own.total() + self.calls.total()


def record_command(folder: Path) -> list[str]:
    """To be followed by a command. Each of its processes leaves a file in `folder`."""
    out = f"--callgrind-out-file={str(folder).replace('%', '%%')}/callgrind.%p"
    options = ["--dump-instr=yes", "--dump-line=no", "--compress-pos=no", f"--separate-callers={_CALLERS}"]
    return ["valgrind", "--tool=callgrind", "--quiet", "--trace-children=yes", "--demangle=no", *options, out]


def hindrance() -> str | None:
    return None if shutil.which("valgrind") else "Valgrind is not installed"


def read_stacks(folder: Path) -> AddressStacks:
    dumps = []
    for file in folder.glob("callgrind.*"):
        with file.open(errors="replace") as lines:
            dumps.append(_contexts(lines))
    least = _LEAST_SHARE * sum(one.own.total() for contexts in dumps for one in contexts.values())
    stacks: AddressStacks = Counter()
    for contexts in dumps:
        for stack, instructions in _stacks(contexts, least):
            stacks[stack] += round(instructions)
    return +stacks


def _contexts(lines: Iterable[str]) -> dict[str, _Context]:
    contexts: dict[str, _Context] = defaultdict(_Context)
    binaries: dict[str, str] = {}
    binary, callee, current, is_a_call = "", "", _Context(), False
    for line in lines:
        key, _, value = line.rstrip("\n").partition("=")
        if line.startswith("0x"):
            address, cost, *_ = [*line.split(), "0"]
            if is_a_call:
                current.calls[int(address, 16), callee] += int(cost)
            else:
                current.own[int(address, 16)] += int(cost)
        elif key in ("ob", "cob") and (named := _NAMED.fullmatch(value)):  # A name is given once, with its number.
            binaries.setdefault(named[1], named[2])
            binary = binaries[named[1]] if key == "ob" else binary
        elif key in ("fn", "cfn") and (named := _NAMED.fullmatch(value)):
            callee = named[1]
            contexts[callee].symbol = (named[2] or contexts[callee].symbol).partition("'")[0]
            if key == "fn":
                current = contexts[callee]
                current.binary = binary
        is_a_call = key == "calls"
    return dict(contexts)


def _stacks(contexts: dict[str, _Context], least: float) -> Iterator[tuple[tuple[Address, ...], float]]:
    """Each call's instructions are divided as all of its callee's are."""
    called = {callee for name, one in contexts.items() for _, callee in one.calls if callee != name}
    pending: list[tuple[tuple[Address, ...], tuple[str, ...], float]] = [
        ((), (name,), one.instructions) for name, one in contexts.items() if name not in called
    ]
    while pending:
        callers, chain, instructions = pending.pop()
        context = contexts[chain[-1]]
        # What a recursion costs is in the own counts of the functions that it passes through again.
        calls = {call: cost for call, cost in context.calls.items() if call[1] not in chain}
        scale = instructions / (context.own.total() + sum(calls.values()) or 1)
        for address, cost in context.own.items():
            yield (*callers, Address(context.binary, context.symbol, address)), cost * scale
        for (address, callee), cost in calls.items():
            stack = (*callers, Address(context.binary, context.symbol, address))
            if cost * scale < least:
                yield stack, cost * scale
            else:
                pending.append((stack, (*chain, callee), cost * scale))
