"""Reads a suite's instruments on both sides, in pairs of processes of their own."""

import time
from collections.abc import Sequence
from pathlib import Path

from paceline.wire import Result
from paceline_worker.checkouts.workspace import Workspace
from paceline_worker.harnesses.python.instruments import instruments_behind
from paceline_worker.host.gpus import GpuGuard
from paceline_worker.measuring.benchmarks import Benchmark
from paceline_worker.measuring.error_text import publishable
from paceline_worker.measuring.instruments.passes import InstrumentPasses, Subject, paired
from paceline_worker.measuring.plan import Plan
from paceline_worker.measuring.runner import Observer
from paceline_worker.measuring.tally import Tally

_PAIRS = 5


def read_instruments(
    tallies: Sequence[Tally], base: Workspace, head: Workspace, plan: Plan, gpus: GpuGuard, observer: Observer
) -> list[Result]:
    """Paired results for the benchmarks that run at the head. Their pairs are fixed in number, the budget allowing."""
    sound = [tally for tally in tallies if not tally.head.error]
    subjects = [
        _subject(base, [tally.base.benchmark for tally in sound if tally.base.benchmark and not tally.base.error]),
        _subject(head, [tally.head.benchmark for tally in sound if tally.head.benchmark]),
    ]
    chosen = plan.instruments | instruments_behind(plan.identities or ())
    passes = InstrumentPasses(chosen, max(_PAIRS, plan.least_pairs), gpus, observer.note)
    passes.run(subjects, deadline=time.monotonic() + plan.budget)
    return paired(*subjects)


def _subject(workspace: Workspace, benchmarks: Sequence[Benchmark]) -> Subject:
    def tidy(error: str) -> str:
        return publishable(error, workspace.folder or Path.cwd(), *(suite.root for suite in workspace.suites))

    return Subject(workspace.start, benchmarks, tidy)
