"""What a run says about its testbed. Runs may be public, so nothing here names a host, a user or a path."""

import os
import platform
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

import psutil
import pynvml
from pydantic import JsonValue


def testbed_facts(interpreter: Mapping[str, str | None]) -> dict[str, JsonValue]:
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
        pynvml.nvmlInit()
        try:
            devices = [pynvml.nvmlDeviceGetHandleByIndex(index) for index in range(pynvml.nvmlDeviceGetCount())]
            models = sorted({pynvml.nvmlDeviceGetName(device) for device in devices})
            return {"gpu": ", ".join(models) or None, "driver": pynvml.nvmlSystemGetDriverVersion()}
        finally:
            pynvml.nvmlShutdown()
    except pynvml.NVMLError:
        return {}
