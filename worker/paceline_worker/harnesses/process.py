"""A whole command as one benchmark: its time, CPU time and peak memory."""

from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from pathlib import Path

from paceline.formats.collector import Collector, Subject
from paceline.units import BYTES, SECONDS
from paceline.wire import Identity
from paceline_worker.harnesses.tools import native_recorder, python_command
from paceline_worker.harnesses.tools.harness import Outcome, failure_of, outcome_of
from paceline_worker.harnesses.tools.profiles import Recording, seconds_to_sample
from paceline_worker.harnesses.tools.python_command import PythonCommand
from paceline_worker.harnesses.tools.shell import command_line, named_scripts
from paceline_worker.harnesses.tools.turns import Listing, SelectingHarness, ToolBenchmark
from paceline_worker.host.processes import time_command
from paceline_worker.measuring.harness import Profiled, Suite
from paceline_worker.measuring.tally import HEAD

_BUSY = 0.8  # Of its time, the CPU time of a command that does not wait.


class ProcessHarness(SelectingHarness):
    name = "process"

    @classmethod
    def sources(cls, suite: Suite) -> Iterable[Path]:
        return named_scripts(suite)

    def list_benchmarks(self, side: int) -> Listing:
        name = self.suite.name
        return Listing([ToolBenchmark(name, name, Subject(name), series=3)])

    def prepare(self, benchmark: ToolBenchmark) -> dict[int, Outcome]:
        """Run it once unmeasured, so that each side has its byte code compiled and its files in the page cache."""
        head = self.sides[HEAD]
        outcomes = {side: self.invoke(side, benchmark, side == head) for side in self.sides}
        if outcomes[head].error and self._python.programs:  # The list of imports may be in a stream that it checks.
            outcomes[head] = self.invoke(head, benchmark)
        return {side: outcome for side, outcome in outcomes.items() if outcome.error}

    def invoke(self, side: int, benchmark: ToolBenchmark, lists_imports: bool = False) -> Outcome:
        if not self.cwd(side).is_dir():
            return Outcome(error=f"There is no folder {self.suite.declaration.cwd} to run the command in")
        line, timeout = command_line(self.suite), self.context.plan.hang_timeout
        variables = python_command.LISTS_IMPORTS if lists_imports and self._python.programs else {}
        done, usage = time_command(line, self.cwd(side), {**self.environment(side), **variables}, timeout)
        done = self.shown(self._python.take_imports(done) if variables else done)
        if not usage:
            return Outcome(error=failure_of(done, "the command"))
        found, subject = Collector(self.suite.declaration.read_options), benchmark.subject
        found.add_samples(subject, [[usage.seconds]])
        found.add_samples(subject.with_metric("cpu_time", SECONDS), [[usage.cpu_seconds]])
        found.add_samples(subject.with_metric("peak_rss", BYTES, exact=False), [[usage.peak_rss]])
        return outcome_of(found.results)

    def profile_series(self, benchmark: ToolBenchmark, series: Sequence[Identity]) -> list[Profiled]:
        if not self._python.programs:
            return super().profile_series(benchmark, series)
        wall, cpu = (self.tally.costs(series[0]._replace(metric=metric)) for metric in ("time", "cpu_time"))
        waits = any(used < _BUSY * elapsed for used, elapsed in zip(cpu, wall, strict=True))
        # Where it waits, its CPU time has a profile of its own.
        idle = {one: one.metric == "time" or not waits for one in series}
        seconds = seconds_to_sample(wall, python_command.SECONDS) / len(set(idle.values()))
        profiles = {one: self._python.profiles(wall if one else cpu, seconds, waits, one) for one in set(idle.values())}
        edits = self._python.edits_in_reach()
        return [Profiled(one, profiles[idle[one]], edits) for one in series]

    def record_profile(self, side: int, benchmark: ToolBenchmark, costs: Sequence[float]) -> Recording:
        repeats = max(1, int(seconds_to_sample(costs, native_recorder.SECONDS) / costs[side]))
        run = partial(self.run, side, timeout=self.context.plan.hang_timeout)
        return self.recorder.record(side, command_line(self.suite), repeats, costs[side], run)

    @cached_property
    def _python(self) -> PythonCommand:
        return PythonCommand(self)


HARNESS = ProcessHarness
