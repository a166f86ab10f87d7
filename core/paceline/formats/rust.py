"""The output of `cargo bench`: libtest's lines, which Criterion can also print, and Criterion's default report."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from paceline.formats.collector import Collector, Subject, metric_for
from paceline.formats.crashes import UNFINISHED, Crash, is_cause
from paceline.formats.fields import as_number, summary_of
from paceline.formats.source import Source
from paceline.text import plural
from paceline.units import Better

_BENCH = re.compile(r"bench:\s+(\S{1,40}) (\S{1,40}/(?:iter|s\b))(?: \(\+/- ([^\s)]{1,40})\))?")
_ESTIMATES = re.compile(r"time:\s+\[" + r"\s+".join([r"([^\s%\]]{1,40})\s+([^\s\d%\]]{1,20})"] * 3) + r"\]")
_MARK = re.compile(r"running \d+ tests?$|test .* \.\.\. FAILED")
_COUNT = re.compile(r"running (\d{1,9}) tests?$")
_TARGET = re.compile(r"Running .*[/\\]([^/\\]+)-[0-9a-f]{8,16}(?:\.exe)?\)?$|Running (?:unittests )?(\S+\.rs) \(")
_TARGET_SOURCE = re.compile(r"\S+\.rs(?= \()")
_PROGRESS = re.compile(r"Benchmarking (.+): (Warming up|Collecting|Complete)")
_CAPTURED = re.compile(r"---- (.+) stdout ----$")


def subject_of(name: str, unit: str = "ns/iter", target: str = "") -> Subject:
    """`target` is the name of the executable, less Cargo's hash."""
    better: Better = "higher" if unit.endswith("/s") else "lower"
    return Subject(name, metric=metric_for(unit), unit=unit, better=better, context={"target": target})


def recognises(source: Source) -> bool:
    return any(_BENCH.search(line) or _ESTIMATES.search(line) or _MARK.match(line) for line in source.lines)


def has_only_failed(source: Source) -> bool:
    """For a log with no results. Beside another tool's, Cargo's words would not make it Cargo's."""
    return any(crash.text.startswith(("error: could not compile", "error: bench failed")) for crash in source.crashes)


def read(source: Source, found: Collector) -> None:
    log = _OutputParser(source, found, _targets(source.lines))
    crashes = {crash.lines.start: crash for crash in source.crashes}
    for number, line in enumerate(map(str.strip, source.lines), 1):
        if number in crashes:
            log.follow(number, line[:2000])  # A report may begin on a line of progress.
            log.crashed(crashes[number])
        else:
            log.feed(number, line)
    log.end_target()


def _targets(lines: list[str]) -> dict[int, str]:
    """By the number of its `Running` line. In a workspace, a crate's unit tests name it before its other targets."""
    runs, crate = [], ""
    commands: dict[str, set[str]] = defaultdict(set)
    for number, line in enumerate(lines, 1):
        if target := _TARGET.match(line := line.strip()[:2000]):
            name, path = target[1] or target[2], _TARGET_SOURCE.search(line)
            crate = name if line.startswith("Running unittests") else crate
            runs.append((number, name, "/".join(filter(None, (crate, path[0] if path else name)))))
            commands[name].add(line)
    return {number: in_full if len(commands[name]) > 1 else name for number, name, in_full in runs}


@dataclass
class _OutputParser:
    source: Source
    found: Collector
    targets: dict[int, str]
    awaited: int = 0  # Of the tests that libtest announced.
    target: str = ""
    running: str = ""  # The name comes before the measuring, so other output can split a line.
    previous: str = ""
    ended: set[str] = field(default_factory=set)
    failed: dict[str, list[str]] = field(default_factory=dict)
    captured: str = ""  # libtest prints what a failed benchmark wrote after all the results.
    crashes: list[str] = field(default_factory=list)  # While `running` ran. It may yet survive them.

    def feed(self, number: int, line: str) -> None:
        rest = line
        if line.startswith("test ") and " ..." in line:
            name, _, rest = line.removeprefix("test ").rpartition(" ..." if line.endswith(" ...") else " ... ")
            self._begin(name.strip())
            self.awaited -= 1
        if self.running and self._read_libtest_outcome(rest.strip()):
            self._end(self.running)
        elif estimates := _ESTIMATES.search(line):
            self._read_estimates(line[: estimates.start()].strip() or _name_in(self.previous), estimates)
        elif self.running and is_cause(rest):
            self.crashes.append(rest)
        elif number == len(self.source.lines) and (rest != line or "time:   [" in line) and "%" not in line:
            raise self.source.cut_off()
        elif "bench: " in f"{rest} ":
            self.found.note(f"line {number}: left out, since it is damaged or incomplete: {line[:100]}")
            self._end(self.running)
        else:
            self.follow(number, line[:2000])
        self.previous = line or self.previous

    def crashed(self, crash: Crash) -> None:
        if self.running:
            self.crashes.append(crash.text)
        elif self.captured in self.failed and crash.is_cause:
            self.failed[self.captured].append(crash.text)
        elif not (self.failed and crash.text.startswith("process didn't exit")):
            return
        self.found.explained.add(crash.lines.start)

    def end_target(self) -> None:
        if self.running:
            causes = [text for text in self.crashes if is_cause(text)] or self.crashes
            self.failed[self.running] = causes or [UNFINISHED]
        elif self.awaited > 0 and not self.source.crashes:
            missing = f"the output ends with {plural(self.awaited, 'test')} still to run"
            self.found.fail_run(subject_of("rust run", target=self.target), missing)
        for name, causes in self.failed.items():
            fail = self.found.fail_run if UNFINISHED in causes else self.found.fail
            fail(subject_of(name, target=self.target), "\n".join(causes) or "FAILED")
        self.running, self.captured, self.ended, self.failed, self.crashes = "", "", set(), {}, []
        self.awaited = 0

    def follow(self, number: int, line: str) -> None:
        if number in self.targets:
            self.end_target()
            self.target = self.targets[number]
        elif count := _COUNT.match(line):
            self.awaited = int(count[1])
        elif progress := _PROGRESS.match(line):
            if progress[2] == "Complete":
                self._end(progress[1])
            elif progress[1] not in self.ended:  # Progress goes to stderr, which a CI system may log late.
                self._begin(progress[1])
        elif captured := _CAPTURED.match(line):
            self.captured = captured[1]
        elif line.startswith("test result: "):
            self.awaited = 0
            if line.startswith("test result: ok"):
                self._end(self.running)

    def _begin(self, name: str) -> None:
        if self.running not in ("", name) and self.crashes:
            self.end_target()
        self.running = name

    def _end(self, name: str) -> None:
        self.ended.add(name)
        if name == self.running:
            self.running, self.crashes = "", []

    def _read_libtest_outcome(self, text: str) -> bool:
        if bench := _BENCH.search(text):
            value, unit, spread = (part.replace(",", "") for part in bench.groups(""))
            # libtest prints the range and Criterion the standard deviation, in the same form.
            summary = summary_of("range or stddev", spread=spread)
            self.found.add_figure(subject_of(self.running, unit, self.target), value, "median", summary)
        elif text == "FAILED":
            self.failed[self.running] = self.crashes
        elif text.partition(",")[0] == "ignored":
            self.found.skip(subject_of(self.running))
        elif text != "ok":
            return False
        return True

    def _read_estimates(self, name: str, estimates: re.Match[str]) -> None:
        low, low_unit, value, unit, high, high_unit = estimates.groups()
        bounds = as_number(low), as_number(high)
        spread = None
        if bounds[0] is not None and bounds[1] is not None and low_unit == unit == high_unit:
            spread = (bounds[1] - bounds[0]) / 2
        summary = summary_of("half the interval", spread=spread)
        self.found.add_figure(subject_of(name, unit, self.target), value, "estimate", summary)
        self._end(self.running)
        self._end(name)


def _name_in(line: str) -> str:
    """A long name has a line of its own. Where that was lost, the progress line before it still tells."""
    return line.removeprefix("Benchmarking ").removesuffix(": Analyzing").removesuffix(":")
