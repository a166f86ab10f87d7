"""Instruction counts by function. One process under Valgrind serves a whole suite, and is instrumented once loaded."""

import dataclasses
import shutil
from collections import Counter
from pathlib import Path

from paceline.callgrind import per_iteration, read_dump
from paceline_worker.harnesses.python.instruments import INSTRUCTIONS
from paceline_worker.harnesses.python.process import START_TIMEOUT, BenchmarkError, Launch, MeasuringProcess
from paceline_worker.harnesses.python.readout import Readout
from paceline_worker.harnesses.python.sampling import Sampler

_SLOWDOWN = 50.0
_REPEATS = 3
_BLOCK_INSTRUCTIONS = 10**7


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
