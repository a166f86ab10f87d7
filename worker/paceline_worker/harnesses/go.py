"""Suites that `go test` runs. Each package's test binary is kept, and invoked for one benchmark at a time."""

import math
import os
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from paceline.formats.go import subject_of
from paceline_worker.checkouts.workspace import Workspace
from paceline_worker.harnesses.tools.go_listing import CUT_SHORT, Survey, exactly, filters_in
from paceline_worker.harnesses.tools.harness import Outcome, failure_of
from paceline_worker.harnesses.tools.profiles import ProfileError, Recording, checked, length_for, seconds_to_sample
from paceline_worker.harnesses.tools.programs import BuildToolHarness, Program
from paceline_worker.harnesses.tools.turns import Listing, ToolBenchmark
from paceline_worker.host.processes import Finished
from paceline_worker.measuring.harness import Context, Suite, source_files
from paceline_worker.measuring.tally import Tally
from paceline_worker.profiling import pprof
from paceline_worker.profiling.symbols import NativeStacks

_BUILD_FLAGS = ("-count=1", "-vet=off")  # With a count, go neither uses its cache of results nor fills it.
_REPLACED = re.compile(r"-test\.(bench|benchtime|count|cpu|run|v|list|timeout|outputdir|trace|\w*profile|gocoverdir)=")
_ITERATIONS = re.compile(r"\s(\d+)(?:\s+[-+.\deE]+ \S+)+$", re.MULTILINE)
_LOGGED = re.compile(r"^\s+\S+\.go:\d+: (.*)$", re.MULTILINE)
_MODULE = re.compile(r'^\s*module\s+"?([^\s"]+)', re.MULTILINE)
_PROFILE_SECONDS = 3.5  # For one side. Go takes few samples.
_USUAL_SECONDS = 1.0  # Go's own -benchtime.
_SETUP_SHARE = 0.02  # Of a figure, the most that may be the benchmark's set-up, divided among its iterations.
_NEGLIGIBLE = {"time": 0.0, "B/op": 0.5, "allocs/op": 0.5}  # Go rounds the counts down.


@dataclass(frozen=True)
class _Counts:
    """Numbers of iterations of one benchmark on one side."""

    in_a_turn: float
    to_hide_setup: float = 0
    usual: float = math.inf  # What plain `go test` would take.


class GoHarness(BuildToolHarness):
    name = "go"
    subcommand = "go test"
    in_command = re.compile(r"""(?<![^\s;&|(])((?:\S*/)?go[\d.]*)(?: +-C[ =]\S+)? +test\b(?: +-C[ =]\S+)?""")
    how_to_install = "install Go, or add the folder that has it"
    deletes_executables = True
    runner = re.compile(r"^testing\.\(\*B\)\.(runN|RunParallel\.func1)$")
    cpu_tolerance = 0.3

    def __init__(self, suite: Suite, workspaces: Sequence[Workspace], tally: Tally, context: Context) -> None:
        super().__init__(suite, workspaces, tally, context)
        self._benchtimes: dict[ToolBenchmark, str] = {}
        if found := self.in_command.search(suite.declaration.command or ""):
            self.facts["go"] = self.version(f"{found[1]} version")

    @classmethod
    def sources(cls, suite: Suite) -> Iterable[Path]:
        for file in source_files(suite.path):
            if file.name.endswith("_test.go") or "testdata" in file.relative_to(suite.path).parts:
                yield file

    @classmethod
    def build_command(cls, suite: Suite) -> str:
        return cls.with_flags(suite, *_BUILD_FLAGS, "-exec=true")

    def recording_line(self, side: int, recorder: Sequence[str]) -> str:
        # Go splits this flag at spaces, and knows quotes but no escapes.
        runner = " ".join(f'"{word}"' if "'" in word else f"'{word}'" for word in recorder)
        return self.with_flags(self.suite, *_BUILD_FLAGS, f"-exec={runner}")

    def name_of(self, program: Program, folder: str) -> str:
        return folder

    def list_benchmarks(self, side: int) -> Listing:
        listing, surveys = Listing(), {}
        for folder, program in self.programs[side].items():
            survey = surveys[folder] = Survey(partial(self._run_benchmarks, program, benchtime="1x"))
            for top, *below in filters_in(_flag(program, "bench") or "."):
                done = self._run_binary(program, f"-test.list={top or '.'}")
                if done.failure:
                    listing.errors[folder] = failure_of(done, "the test binary")
                for function in re.findall(r"^Benchmark\w*$", done.stdout.decode(errors="replace"), re.MULTILINE):
                    if self._may_be_wanted(function):
                        survey.explore(function, below)
        suffixes = {suffix for survey in surveys.values() for suffix in survey.suffixes}
        for folder, survey in sorted(surveys.items(), key=lambda item: item[1].package):
            for benchmark in _benchmarks(folder, self.programs[side][folder], survey, suffixes):
                listing.benchmarks.append(benchmark)
                if benchmark.name in survey.failed:
                    listing.failing.add(benchmark)
        return listing

    def prepare(self, benchmark: ToolBenchmark) -> dict[int, Outcome]:
        """Choose one number of iterations for all turns, so that both sides divide any set-up by the same number."""
        ended, counts = {}, []
        for side in self.sides:
            program = self.programs[side].get(benchmark.program)
            if program and (own := _flag(program, "benchtime")).endswith("x"):
                self._benchtimes[benchmark] = own
                return {}
            found = self._calibrate(side, benchmark)
            if isinstance(found, Outcome):
                ended[side] = found
            else:
                counts.append(found)
        if counts:
            to_hide_setup = min(max(one.to_hide_setup for one in counts), *(one.usual for one in counts))
            count = max(min(one.in_a_turn for one in counts), to_hide_setup, 1)
            self._benchtimes[benchmark] = f"{math.ceil(count)}x"
        return ended

    def invoke(self, side: int, benchmark: ToolBenchmark) -> Outcome:
        return self._invoke(side, benchmark, self._benchtimes[benchmark])[0]

    def record_profile(self, side: int, benchmark: ToolBenchmark, costs: Sequence[float]) -> Recording:
        program, turn = self.programs[side][benchmark.program], int(self._benchtimes[benchmark].removesuffix("x"))
        is_fixed = _flag(program, "benchtime").endswith("x")  # Then what an iteration costs may depend on their number.

        def run(factor: float, *flags: str) -> Finished:
            count, repeats = (turn, round(factor)) if is_fixed else (round(turn * factor), 1)
            flags += (f"-test.count={repeats}",)
            return self._run_benchmarks(program, _expression(benchmark), f"{count}x", benchmark.variant, flags)

        factor = length_for(seconds_to_sample(costs, _PROFILE_SECONDS), turn * costs[side], run).factor
        with tempfile.TemporaryDirectory(dir=self.context.scratch) as folder:
            checked(run(factor, f"-test.cpuprofile={(out := Path(folder, 'cpu'))}"))
            if not out.is_file():
                raise ProfileError("its test binary wrote no profile")
            stacks = _in_module(pprof.read_stacks(out.read_bytes()), Path(program.cwd))
        return Recording(pprof.NAME, stacks, cpu_seconds=stacks.total() / pprof.RATE / (turn * factor))

    def _calibrate(self, side: int, benchmark: ToolBenchmark) -> _Counts | Outcome:
        """Tell the set-up from the work of an iteration, by the figures of one iteration and of several."""
        single, _ = self._invoke(side, benchmark, "1x")
        if not single.series:
            return single
        first = _figures(single)
        if first.get("time", 0) >= _USUAL_SECONDS:
            return _Counts(1, usual=1)
        seconds = max(self.turn_seconds, min(4 * first.get("time", 0), _USUAL_SECONDS))
        several, count = self._invoke(side, benchmark, f"{seconds:.6f}s")
        if not several.series:
            return several
        in_a_turn = count * self.turn_seconds / seconds
        later = _figures(several)
        if count < 2 or "time" not in first.keys() & later.keys():
            return _Counts(in_a_turn)
        each = {name: max(0, (count * later[name] - first[name]) / (count - 1)) for name in later if name in first}
        needed = [
            (first[name] - each[name]) / tolerated
            for name in each.keys() & _NEGLIGIBLE.keys()
            if (tolerated := max(_SETUP_SHARE * each[name], _NEGLIGIBLE[name]))
        ]
        return _Counts(in_a_turn, max(needed, default=0), _USUAL_SECONDS / (each["time"] or later["time"] or 1))

    def _invoke(self, side: int, benchmark: ToolBenchmark, benchtime: str) -> tuple[Outcome, int]:
        """The outcome, with the number of iterations."""
        if not (program := self.programs[side].get(benchmark.program)):
            return Outcome(), 0
        done = self._run_benchmarks(program, _expression(benchmark), benchtime, benchmark.variant)
        text = done.stdout.decode(errors="replace")
        results = self.read(done.stdout + done.stderr, "go").results
        outcome = self.own_outcome(benchmark, results, done)
        if outcome.series:
            return outcome, int(([1, *_ITERATIONS.findall(text)])[-1])
        if errors := [result.error for result in results if result.error]:  # A failure's name may lack its `-N`.
            return Outcome(error=errors[0]), 0
        if "--- SKIP: " in text and not done.failure:
            return Outcome(skip=(["skipped by the benchmark", *_LOGGED.findall(text)])[-1] or "skipped"), 0
        if not outcome.error and any(name.startswith(benchmark.name) for name in CUT_SHORT.findall(text)):
            return Outcome(error="The benchmark ended with no figures, as it does when it panics"), 0
        return outcome, 0

    def _run_benchmarks(
        self, program: Program, expression: str, benchtime: str, procs: int = 0, more: Sequence[str] = ()
    ) -> Finished:
        flags = [f"-test.bench={expression}", f"-test.benchtime={benchtime}", "-test.run=^$", "-test.v=true"]
        return self._run_binary(program, *flags, *more, *([f"-test.cpu={procs}"] if procs else []))

    def _run_binary(self, program: Program, *flags: str) -> Finished:
        return self.run_program(program, [*flags, *(one for one in program.arguments if not _REPLACED.match(one))])

    def _may_be_wanted(self, function: str) -> bool:
        """False when a job's names show that it wants nothing of this function, which then need not be run."""
        identities = self.context.plan.identities
        if identities is None or self.suite.declaration.rename:
            return True
        return any(re.split("[/-]", identity.name)[0] == function for identity in identities)


def _benchmarks(folder: str, program: Program, survey: Survey, suffixes: set[str]) -> Iterator[ToolBenchmark]:
    """One for each name and each number in `-cpu`. `suffixes` are those that any package's results had."""
    listed = [int(count) for count in re.findall(r"\d+", _flag(program, "cpu"))]
    usual = min(survey.suffixes or suffixes or [_suffix(_default_procs(program))])
    for name in survey.benchmarks:
        for procs in dict.fromkeys(listed or [0]):
            subject = subject_of(survey.package, name + (_suffix(procs) if procs else usual))
            yield ToolBenchmark(folder, name, subject, procs, survey.metrics.get(name, 1))


def _expression(benchmark: ToolBenchmark) -> str:
    return "/".join(map(exactly, benchmark.name.split("/")))


def _in_module(stacks: NativeStacks, package: Path) -> NativeStacks:
    """Without the compiler's wrappers, and with the paths that `-trimpath` has replaced by the module's name."""
    top = next((folder for folder in (package, *package.parents) if (folder / "go.mod").is_file()), None)
    module = top and _MODULE.search((top / "go.mod").read_text(errors="replace"))

    def whole(file: str) -> str:
        return f"{top}{file.removeprefix(module[1])}" if module and file.startswith(f"{module[1]}/") else file

    found: NativeStacks = Counter()
    for stack, count in stacks.items():
        found[tuple(one._replace(file=whole(one.file)) for one in stack if one.file != "<autogenerated>")] += count
    return found


def _default_procs(program: Program) -> int:
    if (given := program.variables.get("GOMAXPROCS", "")).isdecimal():
        return int(given)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _suffix(procs: int) -> str:
    return f"-{procs}" if procs > 1 else ""


def _flag(program: Program, name: str) -> str:
    """The value that the user gave a flag of `go test`, or empty text."""
    prefix = f"-test.{name}="
    return next((one.removeprefix(prefix) for one in reversed(program.arguments) if one.startswith(prefix)), "")


def _figures(outcome: Outcome) -> dict[str, float]:
    return {one.identity.metric: one.samples[0] for one in outcome.series}


HARNESS = GoHarness
