"""What a run says about its testbed. Runs may be public, so nothing here names a host, a user or a path."""

import contextlib
import os
import platform
import re
import subprocess
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import pynvml
from pydantic import JsonValue

POWER_CAP = "its power cap"
# NVML's bits for why clocks are held down. The others mean that the GPU is idle, or that its clocks were set.
_THROTTLING = {0x04: POWER_CAP, 0x08: "a hardware slowdown", 0x20: "heat", 0x40: "heat", 0x80: "its power brake"}


@dataclass(frozen=True)
class GpuState:
    model: str | None
    clock_mhz: int | None
    throttling: list[str]
    processes: int  # Those that compute on it, ours included.


def gpu_state(uuid: str) -> GpuState | None:
    """None when NVML is absent, or does not know that GPU."""
    try:
        with _nvml():
            device = pynvml.nvmlDeviceGetHandleByUUID(uuid)
            reasons = _if_supported(pynvml.nvmlDeviceGetCurrentClocksEventReasons, device) or 0
            return GpuState(
                _if_supported(pynvml.nvmlDeviceGetName, device),
                _if_supported(pynvml.nvmlDeviceGetClockInfo, device, pynvml.NVML_CLOCK_SM),
                sorted({cause for bit, cause in _THROTTLING.items() if reasons & bit}),
                len(_if_supported(pynvml.nvmlDeviceGetComputeRunningProcesses, device) or ()),
            )
    except pynvml.NVMLError:
        return None


def testbed_facts(interpreter: Mapping[str, Any]) -> dict[str, JsonValue]:
    """This host's facts, with those of the measuring interpreter. A GPU counts only if that one's torch can use it."""
    facts: dict[str, JsonValue] = {
        "cpu": _cpu_model(),
        "cores": len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count(),
        "memory": psutil.virtual_memory().total,
        "os": f"{platform.system()} {platform.release()} {platform.machine()}",
        **interpreter,
        **(_gpu_facts() if interpreter.get("cuda") else {}),
    }
    return {name: value for name, value in facts.items() if value is not None}


def _cpu_model() -> str | None:
    """None when unknown: a vague name would make two kinds of host look alike."""
    if platform.system() == "Darwin":
        return _output_of("sysctl", "-n", "machdep.cpu.brand_string").strip() or None
    cpuinfo = Path("/proc/cpuinfo")
    # On ARM the kernel gives only part numbers, which lscpu knows by name.
    return _model_name(cpuinfo.read_text(errors="replace") if cpuinfo.exists() else "") or _model_name(
        _output_of("lscpu")
    )


def _model_name(listing: str) -> str | None:
    match = re.search(r"^\s*model name\s*:(.*)$", listing, re.IGNORECASE | re.MULTILINE)
    return " ".join(match[1].split()) if match else None


def _output_of(*command: str) -> str:
    try:
        environment = {**os.environ, "LC_ALL": "C"}
        return subprocess.run(command, capture_output=True, text=True, timeout=10, env=environment).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""


def _gpu_facts() -> dict[str, JsonValue]:
    try:
        with _nvml():
            devices = [pynvml.nvmlDeviceGetHandleByIndex(index) for index in range(pynvml.nvmlDeviceGetCount())]
            models = sorted({pynvml.nvmlDeviceGetName(device) for device in devices})
            return {"gpu": ", ".join(models) or None, "driver": pynvml.nvmlSystemGetDriverVersion()}
    except pynvml.NVMLError:
        return {}


@contextlib.contextmanager
def _nvml() -> Iterator[None]:
    pynvml.nvmlInit()
    try:
        yield
    finally:
        pynvml.nvmlShutdown()


def _if_supported(query: Callable[..., Any], *arguments: object) -> Any:
    """Virtual and partitioned GPUs refuse some queries, and answer the rest."""
    try:
        return query(*arguments)
    except pynvml.NVMLError:
        return None
