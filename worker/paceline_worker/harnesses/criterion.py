"""Suites that `cargo bench` runs with Criterion. Its executables are invoked for one benchmark at a time."""

import json
import math
import re
import shlex
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from paceline.formats.rust import subject_of
from paceline_worker.checkouts.workspace import Workspace
from paceline_worker.harnesses.tools.harness import Outcome, failure_of
from paceline_worker.harnesses.tools.profiles import Recording
from paceline_worker.harnesses.tools.programs import BuildToolHarness, Program
from paceline_worker.harnesses.tools.turns import Listing, ToolBenchmark, literally
from paceline_worker.host.processes import Finished
from paceline_worker.measuring.harness import Context, Suite, source_files
from paceline_worker.measuring.tally import Tally

# A folder that checkouts share would give both sides one build, since Cargo does not tell them apart by their paths.
_OWN_TARGET = "export CARGO_TARGET_DIR=target CARGO_BUILD_BUILD_DIR=target; "
# Lines and inlined functions, for profiles. They make no code slower.
_WITH_LINES = "export CARGO_PROFILE_BENCH_DEBUG=1 CARGO_PROFILE_BENCH_STRIP=false; "
_MARK = b"Criterion Benchmark"  # The title of its help, which libtest's executables do not hold.
_LISTED = re.compile(r"^(.+): bench(?:mark)?$", re.MULTILINE)
_SHORTENED = re.compile(r"(.{90,})\.\.\.(?: #\d+)?")  # A long name is printed cut off, and selected by the whole.
_LEAST_ANALYSIS = ("--sample-size=10", "--nresamples=1001", "--noplot", "--color=never")


class CriterionHarness(BuildToolHarness):
    name = "criterion"
    subcommand = "cargo bench"
    in_command = re.compile(r"(?<![^\s;&|(])((?:\S*/)?cargo)(?: +[+-]\S+)* +bench\b")
    how_to_install = "install Rust, or add the folder that has it"
    runner = re.compile(r"^criterion::[\w:]*Bencher::iter\w*$|Routine[\w:<> ]*::(bench|warm_up|profile)$")
    how_to_add_lines = "set `debug = 1` under [profile.bench]"
    cpu_tolerance = 0.7  # It gives no count of iterations, so a busy host looks like waiting.

    def __init__(self, suite: Suite, workspaces: Sequence[Workspace], tally: Tally, context: Context) -> None:
        super().__init__(suite, workspaces, tally, context)
        self.facts["rustc"] = self.version("rustc --version")
        programs = [program for side in self.programs for program in side.values()]
        self._takes_fractions = all(map(self._takes_fractions_of_seconds, programs))
        if not self._takes_fractions:
            context.observer.note(
                f"{suite.name}: before version 0.4, Criterion cannot measure for less than two seconds. "
                "With a newer one, turns are short and far more benchmarks fit in the budget."
            )

    @classmethod
    def sources(cls, suite: Suite) -> Iterable[Path]:
        """What lies in each package's `benches` folder."""
        for file in source_files(suite.path):
            folders = (suite.top / folder for folder in file.relative_to(suite.top).parents)
            if any(folder.name == "benches" and (folder.parent / "Cargo.toml").is_file() for folder in folders):
                yield file

    @classmethod
    def build_command(cls, suite: Suite) -> str:
        return _OWN_TARGET + _WITH_LINES + cls.with_flags(suite, "--no-run")

    def recording_line(self, side: int, recorder: Sequence[str]) -> str:
        runner = f'target."cfg(all())".runner={json.dumps(recorder, ensure_ascii=False)}'
        workspace = self.workspaces[side]
        is_copy = workspace.folder and not workspace.in_place
        return (_OWN_TARGET + _WITH_LINES if is_copy else "") + self.with_flags(self.suite, "--config", runner)

    def name_of(self, program: Program, folder: str) -> str | None:
        executable = Path(program.executable)
        if _MARK not in executable.read_bytes():
            return None
        return Path(folder, executable.name.rpartition("-")[0]).as_posix()  # Less Cargo's hash.

    def list_benchmarks(self, side: int) -> Listing:
        listing = Listing()
        for name, program in self.programs[side].items():
            done = self._run(program, *program.arguments, "--list")
            names = _LISTED.findall(done.stdout.decode(errors="replace"))
            listing.add(name, names, [subject_of(one, target=Path(name).name) for one in names])
            if done.failure:
                listing.errors[name] = failure_of(done, "the executable")
        return listing

    def invoke(self, side: int, benchmark: ToolBenchmark) -> Outcome:
        if not (program := self.programs[side].get(benchmark.program)):
            return Outcome()
        times = (self.turn_seconds / 2, self.turn_seconds)
        warm_up, measuring = (f"{one:.6f}" if self._takes_fractions else str(math.ceil(one)) for one in times)
        shortening = (f"--warm-up-time={warm_up}", f"--measurement-time={measuring}", *_LEAST_ANALYSIS)
        done = self._run(program, "--bench", *shortening, _expression(benchmark))
        return self.own_outcome(benchmark, self.read(done.stdout, "rust").results, done, benchmark.variant)

    def record_profile(self, side: int, benchmark: ToolBenchmark, costs: Sequence[float]) -> Recording:
        program, recorder = self.programs[side][benchmark.program], self.recorder
        # The least that it takes. It doubles its iterations until that has passed, so it runs for up to two seconds.
        line = shlex.join([program.executable, "--bench", "--profile-time=1", "--noplot", _expression(benchmark)])
        seconds = []

        def run(profiled: str) -> Finished:
            began, shell = time.monotonic(), replace(program, executable="/bin/sh")
            done = self._run(shell, "-c", profiled)
            seconds.append(time.monotonic() - began)
            return done

        recording = recorder.record(side, line, 1, max(costs[side], self.turn_seconds), run)
        busy = recorder.rate and recording.stacks.total() / recorder.rate / seconds[0]
        return replace(recording, cpu_seconds=busy and busy * costs[side])

    def _takes_fractions_of_seconds(self, program: Program) -> bool:
        """An executable that fails with whole seconds too says nothing against it."""
        fraction, whole = (self._run(program, "--bench", "--list", f"--warm-up-time={one}") for one in ("0.5", "1"))
        return not fraction.failure or (bool(whole.failure) and fraction.stdout == whole.stdout)

    def _run(self, program: Program, *arguments: str) -> Finished:
        """With a new home each time, Criterion writes nothing in the checkout, and has nothing to compare with."""
        with tempfile.TemporaryDirectory(dir=self.context.scratch) as home:
            return self.run_program(program, arguments, CRITERION_HOME=home)


def _expression(benchmark: ToolBenchmark) -> str:
    shortened = _SHORTENED.fullmatch(benchmark.name)
    return f"^{literally(shortened[1])}" if shortened else f"^{literally(benchmark.name)}$"


HARNESS = CriterionHarness
