"""A whole command as one benchmark: its time, CPU time and peak memory."""

from collections.abc import Iterable
from pathlib import Path

from paceline.formats.collector import Collector, Subject
from paceline.units import BYTES, SECONDS
from paceline_worker.harnesses.tools.harness import Outcome, failure_of, outcome_of
from paceline_worker.harnesses.tools.shell import command_line, named_scripts
from paceline_worker.harnesses.tools.turns import Listing, SelectingHarness, ToolBenchmark
from paceline_worker.host.processes import time_command
from paceline_worker.measuring.harness import Suite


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
        outcomes = {side: self.invoke(side, benchmark) for side in self.sides}
        return {side: outcome for side, outcome in outcomes.items() if outcome.error}

    def invoke(self, side: int, benchmark: ToolBenchmark) -> Outcome:
        if not self.cwd(side).is_dir():
            return Outcome(error=f"There is no folder {self.suite.declaration.cwd} to run the command in")
        line, timeout = command_line(self.suite), self.context.plan.hang_timeout
        done, usage = time_command(line, self.cwd(side), self.environment(side), timeout)
        self.shown(done)
        if not usage:
            return Outcome(error=failure_of(done, "the command"))
        found, subject = Collector(self.suite.declaration.read_options), benchmark.subject
        found.add_samples(subject, [[usage.seconds]])
        found.add_samples(subject.with_metric("cpu_time", SECONDS), [[usage.cpu_seconds]])
        found.add_samples(subject.with_metric("peak_rss", BYTES, exact=False), [[usage.peak_rss]])
        return outcome_of(found.results)


HARNESS = ProcessHarness
