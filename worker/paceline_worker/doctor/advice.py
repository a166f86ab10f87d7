"""Causes of noise that the system owns up to, each with its remedy."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import psutil

from paceline.units import format_percent

_BUSY = 0.1  # Of all the cores' time.
_STOLEN = 0.01
_CPU = "sys/devices/system/cpu"


@dataclass(frozen=True)
class Load:
    """Shares of all the cores' time, while we do nothing."""

    busy: float
    stolen: float

    @classmethod
    def watch(cls, seconds: float = 1) -> Self:
        times = psutil.cpu_times_percent(seconds)
        return cls((times.user + times.nice + times.system) / 100, getattr(times, "steal", 0) / 100)


def host_advice(load: Load, cores: int, root: Path = Path("/")) -> Iterator[str]:
    """`cores` are those that we may run on."""

    def read(path: str) -> str:
        try:
            return (root / path).read_text().strip()
        except OSError:
            return ""

    if load.busy > _BUSY:
        yield f"Other programs are using {format_percent(load.busy)} of the CPU. Stop them while you measure."
    if load.stolen > _STOLEN:
        yield f"Other virtual machines are taking {format_percent(load.stolen)} of the CPU. Use a dedicated host."
    if (governor := read(f"{_CPU}/cpu0/cpufreq/scaling_governor")) not in ("", "performance"):
        yield f"The CPU's speed follows the `{governor}` governor. Run `cpupower frequency-set -g performance`."
    if read(f"{_CPU}/intel_pstate/no_turbo") == "0":
        yield f"Turbo ties the CPU's speed to its heat and load. Write 1 to /{_CPU}/intel_pstate/no_turbo."
    elif read(f"{_CPU}/cpufreq/boost") == "1":
        yield f"Boost ties the CPU's speed to its heat and load. Write 0 to /{_CPU}/cpufreq/boost."
    if read(f"{_CPU}/smt/active") == "1":
        yield f"Hardware threads share their cores. On a host of your own, write `off` to /{_CPU}/smt/control."
    quota, _, period = read("sys/fs/cgroup/cpu.max").partition(" ")
    if quota.isdigit() and period.isdigit() and (allowed := int(quota) / int(period)) < cores:
        yield (
            f"This container sees {cores} cores and is paused whenever it uses more than {allowed:g}. "
            "Give it cores (--cpuset-cpus) in place of a quota (--cpus)."
        )
    if any(
        read(str(status.relative_to(root))) == "Discharging" for status in root.glob("sys/class/power_supply/*/status")
    ):
        yield "The host is running on its battery. Plug it in."
