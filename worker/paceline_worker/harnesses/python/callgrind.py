"""Instruction counts by function. One process under Valgrind serves a whole suite, and is instrumented once loaded."""

import dataclasses
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath

from paceline_worker.harnesses.python.instruments import INSTRUCTIONS, Readout, largest
from paceline_worker.harnesses.python.process import START_TIMEOUT, BenchmarkError, Launch, MeasuringProcess
from paceline_worker.harnesses.python.sampling import Sampler

_SLOWDOWN = 50.0
_REPEATS = 3
_BLOCK_INSTRUCTIONS = 10**7
_LONGEST_NAME = 200  # Templates reach thousands of characters.
_COST_LINE = re.compile(r"[-+*\d]\S* (\d+)")
# Recursion depths, and the marks that compilers put on their copies of a function.
_VARIANT = re.compile(
    r"'\d+$| \[clone [^\]]*\]|\.(?:isra|part|constprop|lto_priv|llvm|cold|localalias)\b[.\d]*|@@?\S+$"
)
_ANNOTATED = re.compile(r"(?:[^:\s]*:(?!:))?(.*?)(?: \[([^\]]*/[^\]]*|\?\?\?)\])?", re.DOTALL)


def missing_valgrind() -> str | None:
    """What to tell someone whose host cannot count instructions."""
    if shutil.which("valgrind") and shutil.which("vgdb"):
        return None
    return (
        "counting instructions needs Valgrind on Linux, and `valgrind` or its `vgdb` is not on PATH: "
        "run `apt-get install valgrind`, `dnf install valgrind valgrind-gdb` or `conda install -c conda-forge valgrind`"
    )


class InstructionCounter:
    """Starts processes under Callgrind, and reads the dumps that they leave in `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._prefix = f"--vgdb-prefix={folder / 'vgdb'}"
        self._instrumented: int | None = None

    def wrapped(self, launch: Launch) -> Launch:
        wrapper = (
            *("env", "CUDA_VISIBLE_DEVICES="),  # Valgrind knows nothing of the driver's system calls.
            *("valgrind", "--tool=callgrind", "--quiet", "--instr-atstart=no", "--collect-atstart=no"),
            *("--compress-strings=no", f"--callgrind-out-file={str(self._folder).replace('%', '%%')}/dump.%p"),
            self._prefix,
        )
        return dataclasses.replace(launch, wrapper=wrapper, timeout=max(launch.timeout, START_TIMEOUT) * _SLOWDOWN)

    def read(self, sampler: Sampler) -> list[Readout]:
        process = sampler.process
        if process.pid != self._instrumented:
            sampler.time(1)  # Whatever the benchmark loads on first use loads much faster now.
            # Without a limit of 0, vgdb would use ptrace, which containers forbid.
            process.request("start_instrumenting", vgdb=["vgdb", self._prefix, "--max-invoke-ms=0"])
            self._instrumented = process.pid
        self._count(process, 1)
        # The block's size follows from a count and never from a time, so that every run takes the same steps.
        once = self._count(process, 1).total()
        sizes = () if sampler.benchmark.block_size else (100, 10)
        number = next((size for size in sizes if size * once <= _BLOCK_INSTRUCTIONS), 1)
        self._count(process, number)  # The interpreter specialises the loop in its first runs.
        overhead = self._count(process, 0)
        repeats = [per_iteration(self._count(process, number), overhead, number) for _ in range(_REPEATS)]
        _total, functions = sorted(repeats, key=lambda repeat: repeat[0])[_REPEATS // 2]
        return [Readout(INSTRUCTIONS, [total for total, _ in repeats], {"functions": functions})]

    def _count(self, process: MeasuringProcess, number: int) -> Counter[str]:
        for stale in self._folder.glob("dump.*"):
            stale.unlink()
        process.request("count_block", number=number)
        counts: Counter[str] = Counter()
        for dump in self._folder.glob(f"dump.{process.pid}.*"):
            with dump.open(errors="replace") as lines:
                counts += read_dump(lines)
        if not counts:
            raise BenchmarkError("Callgrind counted nothing: this build of torch may lack Valgrind's client requests")
        return counts


def standard_name(function: str, library: str) -> str:
    """A name on which two builds agree, free of paths and addresses. A library's unnamed functions share one."""
    if function.startswith("0x") or function == "???":
        return f"(unnamed in {PurePosixPath(library).name.partition('.')[0] or 'generated code'})"
    name = _VARIANT.sub("", function)
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"


def standard_name_of_annotated(line: str) -> str:
    """The same for `file:function [library]`, as callgrind_annotate, and so torch, writes it."""
    parts = _ANNOTATED.fullmatch(line.strip())
    assert parts
    return standard_name(parts[1], parts[2] or "")


def read_dump(lines: Iterable[str]) -> Counter[str]:
    """Each function's own instructions, from a dump that was written with --compress-strings=no."""
    counts: Counter[str] = Counter()
    library = function = ""
    is_a_call = False
    for line in lines:
        key, _, value = line.rstrip("\n").partition("=")
        if key == "ob":
            library = value
        elif key == "fn":
            function = standard_name(value, library)
        elif not is_a_call and (cost := _COST_LINE.match(line)):
            counts[function] += int(cost[1])
        is_a_call = key == "calls"  # The next line is the callee's cost, which it also reports itself.
    return counts


def per_iteration(block: Mapping[str, int], overhead: Mapping[str, int], number: int) -> tuple[float, dict[str, float]]:
    """The instructions of one iteration, and the costliest functions' shares of them."""
    total = max(0, sum(block.values()) - sum(overhead.values())) / number
    shares = {name: share for name, count in block.items() if (share := (count - overhead.get(name, 0)) / number) > 0}
    return total, {name: shares[name] for name in largest(shares)}
