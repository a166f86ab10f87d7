"""Programs that are built with Google Benchmark."""

import json
import re
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from paceline.formats.collector import Subject
from paceline_worker.checkouts.workspace import Workspace
from paceline_worker.harnesses.tools import native_recorder
from paceline_worker.harnesses.tools.harness import Outcome, failure_of
from paceline_worker.harnesses.tools.profiles import Recording, length_for, seconds_to_sample
from paceline_worker.harnesses.tools.shell import command_line
from paceline_worker.harnesses.tools.turns import Listing, SelectingHarness, ToolBenchmark, literally
from paceline_worker.host.processes import Finished
from paceline_worker.measuring.harness import Context, Suite, is_named_for_benchmarks, source_files
from paceline_worker.measuring.tally import HEAD, Tally
from paceline_worker.profiling.source_outline import CPP_SUFFIXES

_INCLUDES_LIBRARY = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*["<](?:\S*/)?benchmark/benchmark\.h[">]', re.MULTILINE)
_NAMED_FOR_BENCHMARKS = re.compile(r"bench|(^|[-_.])(bm|perf|tests?)($|[-_.])", re.IGNORECASE)
_FIXED_COUNT = re.compile(r"--benchmark_min_time=\W?\d+x\b")
_USUAL_SERIES = 4  # Two times, and perhaps two rates.
_OVERRUN = 1.5  # Of its minimum time, with the runs by which it finds a number of iterations.
_SKIP_MESSAGE = re.compile(rb'"skip_message": ("(?:[^"\\]|\\.)*")')
_VERSION = re.compile(rb'"library_version": "v?([^"]+)"')


class GoogleBenchmarkHarness(SelectingHarness):
    name = "google-benchmark"
    compiled = True
    runner = re.compile(r"^benchmark::(RunSpecifiedBenchmarks|(?!State::)[\w:]*::(Run|RunInThread|DoNIterations))$")

    def __init__(self, suite: Suite, workspaces: Sequence[Workspace], tally: Tally, context: Context) -> None:
        super().__init__(suite, workspaces, tally, context)
        self._time_units = [self._time_unit(side) for side in self.sides]

    @classmethod
    def sources(cls, suite: Suite) -> Iterable[Path]:
        """The files that include the library, and are named for benchmarks or lie in a folder that is.

        Any other may be the project's own code too. Laid over the base, it would hide every change in that code.
        """
        for file in source_files(suite.path):
            is_meant = file.suffix in CPP_SUFFIXES and _is_named_for_benchmarks(file.relative_to(suite.top))
            if is_meant and _INCLUDES_LIBRARY.search(file.read_bytes()):
                yield file

    def list_benchmarks(self, side: int) -> Listing:
        listing, program = Listing(), self.suite.name
        done = self._run(side, "--benchmark_list_tests=true")
        if done.failure:
            listing.errors[program] = failure_of(done, "the command")
            if not self.workspaces[side].is_built:
                listing.errors[program] += ". If it must be built first, declare the suite's `build`"
            return listing
        # What the program prints of its own accord is there even when nothing is listed.
        chatter = _lines(self._run(side, "--benchmark_list_tests=true", "--benchmark_filter=^$"))
        names = [line for line in _lines(done) if line.strip() and line not in chatter]
        listing.add(program, names, list(map(Subject, names)), _USUAL_SERIES)
        return listing

    def invoke(self, side: int, benchmark: ToolBenchmark) -> Outcome:
        out = self.context.scratch / "google-benchmark.json"
        out.unlink(missing_ok=True)
        flags = self._selecting(side, benchmark, self.turn_seconds)
        done = self._run(side, *flags, f"--benchmark_out={out}", "--benchmark_out_format=json")
        report = out.read_bytes() if out.exists() else b""
        if side == self.sides[HEAD] and (version := _VERSION.search(report)):
            self.facts["google_benchmark"] = version[1].decode(errors="replace")
        outcome = self.own_outcome(benchmark, self.read(report, self.name).results, done, benchmark.variant)
        if not (outcome.series or outcome.error) and (message := _SKIP_MESSAGE.search(report)):
            return Outcome(skip=json.loads(message[1].decode(errors="replace"), strict=False) or "skipped")
        return outcome

    def record_profile(self, side: int, benchmark: ToolBenchmark, costs: Sequence[float]) -> Recording:
        def line(factor: float) -> str:
            return command_line(self.suite, *self._selecting(side, benchmark, self.turn_seconds * factor))

        run, recorder = partial(self.run, side, timeout=self.context.plan.hang_timeout), self.recorder
        seconds = seconds_to_sample(costs, native_recorder.SECONDS)
        length = length_for(seconds, _OVERRUN * self.turn_seconds, lambda factor: run(line(factor)))
        return recorder.record(side, line(length.factor), length.repeats, length.turn, run)

    def _selecting(self, side: int, benchmark: ToolBenchmark, seconds: float) -> list[str]:
        flags = [f"--benchmark_filter=^{literally(benchmark.name)}$", "--benchmark_repetitions=1"]
        unit = self._time_units[side]
        return flags if unit is None else [*flags, f"--benchmark_min_time={seconds:.6f}{unit}"]

    def _time_unit(self, side: int) -> str | None:
        """Since 1.8 a time is given with its unit, which earlier versions refuse. None where a count is fixed."""
        if _FIXED_COUNT.search(command_line(self.suite)):
            return None
        return "s" if b"<float>s" in self._run(side, "--benchmark_list_tests=true", "--help").stdout else ""

    def _run(self, side: int, *flags: str) -> Finished:
        return self.run(side, command_line(self.suite, *flags), self.context.plan.hang_timeout)


def _is_named_for_benchmarks(name: Path) -> bool:
    return bool(_NAMED_FOR_BENCHMARKS.search(name.stem)) or any(map(is_named_for_benchmarks, name.parents))


def _lines(done: Finished) -> list[str]:
    return done.stdout.decode(errors="replace").splitlines()


HARNESS = GoogleBenchmarkHarness
