"""The instrument `compile`: the metrics, and the words, for what `child.compilation` records."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from paceline.units import SECONDS
from paceline_worker.harnesses.python.readout import Instrument, Readout
from paceline_worker.harnesses.python.sampling import Sampler
from paceline_worker.measuring.tally import MetricSpec
from paceline_worker.profiling.python_frames import RawFrame
from paceline_worker.profiling.sightings import Sighting

GRAPH_BREAKS = MetricSpec("graph_breaks", "", "lower", exact=True)
RECOMPILES = MetricSpec("recompiles", "", "lower", exact=True)
# A process gives one sample, of seconds in which other programs run too. A few of those cannot show less.
COMPILE_TIME = MetricSpec("compile_time", SECONDS, "lower", exact=False, floor=0.2)

_CALLS = ((0.01, 100), (0.5, 12), (math.inf, 3))  # By the seconds of one. Twelve pass torch's limit of eight.
_MOST_BLOCKS = 12  # Where each has a setup of its own.
_LONGEST_REASON = 300
_NUMBER = re.compile(r"\d+")

Event = Mapping[str, Any]


def compilation_reader(seconds: float) -> Instrument:
    """For a benchmark whose call takes `seconds` on its slower side. Both sides get equally many calls."""
    calls = next(calls for longest, calls in _CALLS if seconds <= longest)
    return Instrument(GRAPH_BREAKS, partial(_read, calls), is_costly=True)


def _read(calls: int, sampler: Sampler) -> list[Readout]:
    size = sampler.benchmark.block_size or calls
    blocks = min(math.ceil(calls / size), sampler.benchmark.blocks or _MOST_BLOCKS, _MOST_BLOCKS)
    sampler.process.request("time_blocks", number=size, count=blocks)
    log = sampler.process.request("compilation")
    # torch counts the limit as a graph break too. Otherwise lowering it would only save recompilations.
    at_limit = {tuple(event["lines"][0]): event for event in log["recompiles"] if event["is_at_limit"]}
    breaks = [*map(_graph_break, log["breaks"]), *map(_fallback, at_limit.values())]
    recompiles = [_recompile(event, list(at_limit.values())) for event in log["recompiles"]]
    return [
        Readout(GRAPH_BREAKS, [len(breaks)], {}, breaks),
        Readout(RECOMPILES, [len(recompiles)], {}, recompiles),
        Readout(COMPILE_TIME, [log["seconds"]], {}),
    ]


def _graph_break(event: Event) -> Sighting:
    return Sighting(_frames(event), _kind(event), 1, partial(_counted, f"Graph break: {_reason(event)}", ""))


def _fallback(event: Event) -> Sighting:
    text = f"Fell back to eager at the recompile limit, because {_reason(event)}"
    return Sighting(_frames(event), "limit", 1, partial(_counted, text, ""))


def _recompile(event: Event, at_limit: Sequence[Event]) -> Sighting:
    is_given_up = any(other["lines"] == event["lines"] for other in at_limit)
    ending = ", and fell back to eager at the recompile limit" * is_given_up
    return Sighting(_frames(event), _kind(event), 1, partial(_counted, f"Recompiled because {_reason(event)}", ending))


def _counted(text: str, ending: str, count: float) -> str:
    return text + f" ({count:.0f} times)" * (count > 1) + ending


def _frames(event: Event) -> list[RawFrame]:
    return list(map(tuple, [*event["callers"], *event["lines"]]))


def _kind(event: Event) -> str:
    """A guard fails with other sizes, or another object's id, each time."""
    return _NUMBER.sub("", event["reason"])


def _reason(event: Event) -> str:
    reason: str = event["reason"].rstrip(". ") or "of a cause that torch does not give"
    return reason if len(reason) <= _LONGEST_REASON else f"{reason[: _LONGEST_REASON - 1]}…"
