"""Which instrument gives which metric, for whoever must have a series measured again."""

from collections.abc import Collection

from paceline.authoring import MAX_STRESS_THREADS
from paceline.wire import STRESS_PARAM, Identity

INSTRUMENT_OF = {
    **dict.fromkeys(("peak_memory", "peak_python_memory", "peak_cuda_memory"), "memory"),
    **dict.fromkeys(("graph_breaks", "recompiles", "compile_time"), "compile"),
    "retained_memory": "leaks",
    **{name: name for name in ("instructions", "operators", "cuda_time", "cuda_time_cold")},
}


def instruments_of(series: Collection[Identity]) -> list[str]:
    """The instruments that give these series' metrics."""
    return sorted({INSTRUMENT_OF[one.metric] for one in series if one.metric in INSTRUMENT_OF})


def stress_threads_of(series: Collection[Identity]) -> int | None:
    """The threads of the stress run that gives these series, if any does."""
    counts = (dict(one.params).get(STRESS_PARAM, "") for one in series)
    threads = max((int(count) for count in counts if count.isdecimal()), default=0)
    return threads if 0 < threads <= MAX_STRESS_THREADS else None
