"""Takes pairs of processes through one suite. The first pair also discovers its benchmarks."""

import random
import re
import time
from collections.abc import Collection
from pathlib import Path

from paceline.errors import PacelineError
from paceline.wire import Identity, Result
from paceline_worker.harnesses.python.iterator import Walker
from paceline_worker.harnesses.python.process import BenchmarkError, SkippedError
from paceline_worker.host.gpus import GpuGuard
from paceline_worker.measuring.benchmarks import Benchmark, check_storable, prepare
from paceline_worker.measuring.instruments.passes import combined
from paceline_worker.measuring.plan import Plan
from paceline_worker.measuring.runner import Observer
from paceline_worker.measuring.suite import Suite
from paceline_worker.measuring.tally import Tally
from paceline_worker.pairing.turns import Contender, take_turns

_ABSENT = "The suite gives no such Timer on this side"
_NO_GPU_MEMORY = re.compile(r"OutOfMemoryError|CUDA error: out of memory|CUBLAS_STATUS_ALLOC_FAILED")


class SuitePairs:
    def __init__(self, suite: Suite, plan: Plan, observer: Observer, gpus: GpuGuard) -> None:
        self.suite, self._plan, self._observer, self._gpus = suite, plan, observer, gpus
        self.tallies: dict[Identity, Tally] = {}
        self.readings: list[Result] = []  # Of instruments.
        self.facts: dict[str, str | None] = {}  # Of the head's interpreter.
        self._found: set[Identity] = set()

    def discover(self, base: Walker, head: Walker) -> None:
        self.facts = head.process.facts
        for file in (file.relative_to(self.suite.root) for file in self.suite.files):
            names = {walker: walker.function_names(file) for walker in _shuffled(base, head)}
            if head.error and not names[base]:
                self._record_unbuilt(file.as_posix(), (file, ""), base, head)
            for name in names[head] or names[base]:
                self._discover_function((file, name), base, head)
        head.skips.report(self._observer.note)
        if not (self.tallies or self._plan.is_partial or self._found or head.skips):
            raise PacelineError(f"{self.suite.name}: no bench_* function gave a Timer")
        if not head.uses_project and not all(tally.has_failed for tally in self.tallies.values()):
            self._observer.note(
                f"{self.suite.name} imported no module from the checkout. If your code lies neither at its top nor in "
                "src/, name the folder in `import_path` under [tool.paceline], or both sides may run the same code."
            )

    def revisit(self, base: Walker, head: Walker, pair: int, wanted: Collection[Identity], deadline: float) -> None:
        place = None
        tallies = [tally for tally in self.tallies.values() if tally.identity in wanted and not tally.has_failed]
        for done, tally in enumerate(tallies):
            if time.monotonic() > deadline:
                break
            for walker in _shuffled(base, head):
                if tally.place != place:
                    walker.begin(*tally.place)
                walker.seek(tally.identity)
            place = tally.place
            self._observer.measuring(tally.identity, pair, done, len(wanted))
            self._measure(tally, base, head, pair)

    def results(self) -> list[Result]:
        return combined([result for tally in self.tallies.values() for result in tally.results()], self.readings)

    def _discover_function(self, place: tuple[Path, str], base: Walker, head: Walker) -> None:
        for walker in (base, head):
            walker.begin(*place)
        while benchmark := head.advance():
            self._admit(benchmark, place, base, head)
        if not head.error:
            return
        # The Timers that the head did not get to fail there, under their own names.
        while base.advance():
            pass
        lost = [identity for identity in base.seen if identity not in self._found]
        for identity in lost:
            if benchmark := base.seek(identity):
                self._admit(benchmark, place, base, head)
        if not lost:
            self._record_unbuilt(place[1].removeprefix("bench_") or place[1], place, base, head)

    def _admit(self, benchmark: Benchmark, place: tuple[Path, str], base: Walker, head: Walker) -> None:
        identity = benchmark.identity
        self._check_identity(identity, f"{place[1]} in {place[0]}")
        self._found.add(identity)
        if self._plan.selects(identity, place[1]):
            self._observer.measuring(identity, 0, len(self.tallies), None)
            tally = self.tallies[identity] = Tally(identity, place, benchmark.definition)
            for walker in (base, head):
                walker.seek(identity)
            self._measure(tally, base, head, 0)

    def _check_identity(self, identity: Identity, place: str) -> None:
        if identity in self._found:
            raise PacelineError(
                f"duplicate benchmark: {place} gives a second {identity}; "
                "give each its own label, sub_label or description"
            )
        check_storable(identity, place)

    def _record_unbuilt(self, name: str, place: tuple[Path, str], base: Walker, head: Walker) -> None:
        """A file or a function broke at the head, and the base has no Timer to name the result after."""
        identity = Identity(name, (), "time")
        if self._plan.selects(identity, place[1]):
            tally = Tally(identity, place)
            tally.head.error, tally.base.error = head.error, base.error or _ABSENT
            self.tallies.setdefault(identity, tally)
        else:
            self._observer.note(f"{name} failed, so not all its benchmarks were seen: {head.error}")

    def _measure(self, tally: Tally, base: Walker, head: Walker, pair: int) -> None:
        contenders, gpus = [], []
        for walker, side in random.sample([(base, tally.base), (head, tally.head)], 2):
            side.benchmark = walker.current
            if not walker.current:
                side.error = walker.error or _ABSENT
            elif not walker.current.figure:
                try:
                    gpus += prepare(walker.process)
                    contenders.append(Contender(walker.process, side, walker.publishable))
                except BenchmarkError as error:
                    side.error = walker.publishable(error)
                    if walker is head and isinstance(error, SkippedError):
                        head.skips.add(str(tally.identity), str(error))
                        del self.tallies[tally.identity]
                        return
        if contenders:
            with self._gpus.reserve(tally.identity, gpus, own_processes=2):
                take_turns(tally, contenders, pair, self._plan.pin)
        for walker in (base, head):
            walker.verify_imports()
        if _was_crowded_out(tally, base, head):
            self._observer.note(f"Skipped {tally.identity}: its two sides do not fit on the GPU at once")
            del self.tallies[tally.identity]


def _was_crowded_out(tally: Tally, base: Walker, head: Walker) -> bool:
    """Whether a side ran out of GPU memory that it has when it is alone."""
    sides = ((head, tally.head), (base, tally.base))
    walker = next((walker for walker, side in sides if _NO_GPU_MEMORY.search(side.error or "")), None)
    if not walker:
        return False
    base.kill()
    head.kill()
    walker.begin(*tally.place)
    try:
        if walker.seek(tally.identity):
            prepare(walker.process)
            return True
    except BenchmarkError:
        pass
    return False


def _shuffled(*walkers: Walker) -> list[Walker]:
    return random.sample(walkers, len(walkers))
