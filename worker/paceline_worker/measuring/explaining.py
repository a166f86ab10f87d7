"""After the timing: profiles the benchmarks that are proven slower, or all of them, and finds their causes."""

import contextlib
import time
from collections.abc import Sequence

from paceline.causes.attribution import find_causes
from paceline.text import plural
from paceline.units import SECONDS
from paceline.wire import MAX_CAUSES, Identity
from paceline_worker.measuring.harness import Context, Harness, Profiled
from paceline_worker.measuring.plan import PROFILE
from paceline_worker.measuring.stopping import Stopping
from paceline_worker.measuring.tally import BASE, HEAD, Tally

_COMPILER_METRICS = ("recompiles", "graph_breaks")


def explain(harnesses: Sequence[Harness], context: Context, stopping: Stopping | None) -> None:
    """`stopping` is None where there is only one side. Regressions come first, the largest before the others."""
    deadline = time.monotonic() + context.plan.explaining_budget
    for harness in harnesses:
        tally = harness.tally
        series = tally.repeatable()
        slower = stopping.regressions(harness, _times(tally, series)) if stopping and context.plan.explains else []
        asked_for = _times(tally, [one for one in series if PROFILE in harness.instruments_of(one).names])
        try:
            _profile(harness, slower, asked_for, deadline)
        except Exception as error:  # noqa: BLE001  # Profilers meet any code, and the verdict must outlast them.
            reason = harness.publishable(HEAD, f"{type(error).__name__}: {error}").partition("\n")[0]
            context.observer.note(f"{harness.suite.name} cannot be profiled: {reason}")
        compiled = {one._replace(metric="compile_time") for one in tally.causes if one.metric in _COMPILER_METRICS}
        for identity in (*slower, *compiled):
            _put_compilers_causes_first(tally, identity)


def _times(tally: Tally, series: Sequence[Identity]) -> list[Identity]:
    return [one for one in series if tally.result(one).unit == SECONDS]


def _profile(harness: Harness, slower: Sequence[Identity], asked_for: Sequence[Identity], deadline: float) -> None:
    note, always = harness.context.observer.note, set(asked_for)

    def is_due(identity: Identity) -> bool:
        return identity in always or time.monotonic() < deadline

    if wanted := list(filter(is_due, dict.fromkeys([*slower, *asked_for]))):
        note(f"Profiling {plural(len(wanted), 'benchmark')} of {harness.suite.name}")
        with contextlib.closing(harness.profile(wanted, is_due)) as profiles:
            for profiled in profiles:
                _record(harness.tally, profiled)
    if left := [one for one in slower if one not in harness.tally.profiles and not is_due(one)]:
        note(f"The time for profiling is spent, which leaves {plural(len(left), 'regression')} unexplained")


def _record(tally: Tally, profiled: Profiled) -> None:
    """The profiler's own cost goes with the scale, which is the timing's."""
    identity, costs = profiled.identity, tally.costs(profiled.identity)
    profiles = [profile.scaled_to(seconds) for profile, seconds in zip(profiled.profiles, costs, strict=True)]
    tally.profiles[identity] = profiles
    if len(profiles) > 1:
        tally.causes[identity] = find_causes(profiles[BASE], profiles[HEAD], profiled.edits_in_reach)


def _put_compilers_causes_first(tally: Tally, identity: Identity) -> None:
    """A new graph break says more than the lines that it has slowed, which lie in compiled code."""
    found = [cause for metric in _COMPILER_METRICS for cause in tally.causes.get(identity._replace(metric=metric), ())]
    if found:
        named = {(cause.file, cause.function) for cause in found}
        others = [cause for cause in tally.causes.get(identity, ()) if (cause.file, cause.function) not in named]
        tally.causes[identity] = [*found, *others][:MAX_CAUSES]
