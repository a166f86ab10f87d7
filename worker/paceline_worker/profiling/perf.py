"""Samples compiled code with Linux's perf. Stacks are unwound from copies, so they need no frame pointers."""

import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from paceline_worker.host.processes import run_command
from paceline_worker.host.secrets import without_credentials
from paceline_worker.profiling.symbols import Address, AddressStacks

NAME = "perf"

_STACK_BYTES = 16384
_PATIENCE = 60
_KERNEL = Address("", "(kernel)", 0)
_FIRST_KERNEL_ADDRESS = 2**63
_FRAME = re.compile(r"\s*([0-9a-f]+) (.+?)(?:\+0x([0-9a-f]+))? \((.*)\)")


def record_command(out: Path, rate: int) -> list[str]:
    """To be followed by a command. The clock is the kernel's, since virtual machines seldom have counters."""
    options = ["--no-buildid", "--no-buildid-cache", "--no-bpf-event", f"--call-graph=dwarf,{_STACK_BYTES}"]
    return [NAME, "record", "--quiet", "--event=cpu-clock", f"--freq={rate}", *options, f"--output={out}", "--"]


def hindrance() -> str | None:
    """Why perf cannot sample here, with the remedy."""
    if not shutil.which(NAME):
        return "perf is not installed (linux-perf on Debian, linux-tools-generic on Ubuntu)"
    with tempfile.TemporaryDirectory(prefix="paceline-") as folder:
        command = [*record_command(Path(folder, "data"), 100), "/bin/sh", "-c", ":"]
        if run_command(command, Path(folder), without_credentials(), _PATIENCE).failure:
            return "perf does not work here (it needs kernel.perf_event_paranoid at 2 or less, and in Docker PERFMON)"
    return None


def read_stacks(out: Path) -> AddressStacks:
    options = ["--no-inline", "--no-demangle", "--fields=ip,sym,symoff,dso", f"--input={out}"]
    # With an address for debuginfod, perf would fetch symbols from the network.
    environment = without_credentials() | {"DEBUGINFOD_URLS": ""}
    printed = run_command([NAME, "script", *options], out.parent, environment, _PATIENCE).stdout
    stacks: AddressStacks = Counter()
    for sample, count in Counter(printed.decode(errors="replace").split("\n\n")).items():
        if stack := _stack(sample.splitlines()):
            stacks[stack] += count
    return stacks


def _stack(lines: Sequence[str]) -> tuple[Address, ...]:
    stack: list[Address] = []
    for found in filter(None, map(_FRAME.fullmatch, reversed(lines))):
        address, symbol, offset, binary = int(found[1], 16), found[2], found[3], found[4]
        if binary == "[unknown]" and not stack:
            continue  # Where unwinding has lost its way.
        if address >= _FIRST_KERNEL_ADDRESS:
            return (*stack, _KERNEL)
        stack.append(Address(binary, symbol, address, int(offset, 16)) if offset else Address(binary, "0x", 0, 0))
    return tuple(stack)
