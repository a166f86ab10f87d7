"""The output of `go test -bench`, plain or wrapped in `-json` events."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from paceline.formats.collector import Collector, Subject
from paceline.formats.crashes import UNFINISHED, is_cause, survived
from paceline.formats.fields import as_number, as_object, as_text
from paceline.formats.source import Source
from paceline.units import Better

_NAME = re.compile(r"Benchmark(?![a-z])")
_FULL_NAME = re.compile(r"Benchmark[A-Z\d_]")
OUTCOME = re.compile(r"--- (FAIL|SKIP): (Benchmark\S*)")
_FAILURE = re.compile(r"--- FAIL: |exit status (?!0$)")
_LOGGED = re.compile(r"\s+\S+\.go:\d+: ")
_PACKAGE_END = re.compile(r"(ok|FAIL)\s+(\S+)\s+(\d[\d.]*s\b|\[\w+ failed\]|\(cached\))")
_FRAME = re.compile(r"\S*\.(Benchmark(?![a-z])\w*)(?:\.func[\d.]+)?\(0x")
_COMPILER = re.compile(r"\S+\.go:\d+:\d+: ")
PROCS = re.compile(r"-\d{1,5}$")
_USUAL_UNITS = ("ns/op", "MB/s", "B/op", "allocs/op")

Key = tuple[str, str]  # Package and name.
Figures = list[tuple[str, str]]  # Units and values.


def subject_of(package: str, name: str, unit: str = "ns/op", better: Better | None = None) -> Subject:
    metric = "time" if unit in ("ns/op", "sec/op") else unit
    # These are means, rounded down, that take in whatever the set-up and the runtime allocated meanwhile.
    exact = False if unit in ("B/op", "allocs/op") else None
    return Subject(name, {"package": package} if package else {}, metric, unit, better, exact)


def recognises(source: Source) -> bool:
    for _, line in _output(source):
        words = line.split()
        if line.startswith(("goos: ", "ok  \t", "FAIL\t")) or OUTCOME.search(line) or _PACKAGE_END.match(line):
            return True
        if words and _NAME.match(words[0]) and any("/" in unit for unit, _ in _figures(words[1:])):
            return True
    return False


def read(source: Source, found: Collector) -> None:
    output = list(_output(source))
    log = _OutputParser(found, {crash.lines.start: crash.text for crash in source.crashes}, survived(output))
    for number, line in output:
        log.feed(number, line)
    _refuse_if_cut_off(source)

    log.end()

    failures = log.failures()
    for key, lines in log.measured.items():
        samples: dict[tuple[tuple[tuple[str, str], ...], str], list[str]] = defaultdict(list)
        for context, figures in [] if key in failures else lines:
            for unit, value in figures:
                samples[tuple(context.items()), unit].append(value)
        for (items, unit), values in samples.items():
            found.add_samples(replace(subject_of(*key, unit, log.directions.get(unit)), context=dict(items)), [values])
    for key, messages in failures.items():
        fail = found.fail if _NAME.match(key[1]) and UNFINISHED not in messages else found.fail_run
        fail(subject_of(*key), "\n".join(dict.fromkeys(messages)))


@dataclass
class _OutputParser:
    found: Collector
    reports: dict[int, str]  # Of crashes, by their first line.
    harmless: set[int]  # Lines of packages that passed.
    measured: dict[Key, list[tuple[dict[str, str], Figures]]] = field(default_factory=lambda: defaultdict(list))
    directions: dict[str, Better] = field(default_factory=dict)
    failed: dict[Key, list[str]] = field(default_factory=dict)
    package: str = ""
    running: str = ""  # Go prints the name first, so a benchmark's own output can come between it and its figures.
    has_begun: bool = False  # Nothing but white space follows the name of `running`.
    messages: list[str] = field(default_factory=list)
    context: dict[str, str] = field(default_factory=dict)  # Shared by one package's results, whose end may add to it.
    causes: list[str] = field(default_factory=list)  # Of the package's failure, where no benchmark is known to be it.
    has_failure: bool = False  # In this package.
    compiling: str = ""
    compiler_errors: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def feed(self, number: int, line: str) -> None:
        if not (words := line.split()):
            return
        if _NAME.match(words[0]):
            self.running, self.messages = words.pop(0), []
            self.has_begun = not words and bool(_FULL_NAME.match(self.running))
        if outcome := OUTCOME.search(line):
            self._ended(outcome[2], failed=outcome[1] == "FAIL")
        elif self.running and (figures := _figures(words)):
            if words[0] != "0":  # A benchmark that is about to panic reports 0 iterations.
                self.measured[self.package, self.running].append((self.context, figures))
                self.running = ""
        else:
            self._read_other(number, line, words)

    def _read_other(self, number: int, line: str, words: list[str]) -> None:
        is_crash = is_cause(text := " ".join(words)) or _FAILURE.match(text)
        if is_crash and number not in self.harmless:
            self.found.explained.add(number)
            self._crashed(self.reports.get(number, text))
        elif self.causes and (frame := _FRAME.match(line)):
            self.running, self.messages, self.causes = frame[1], self.causes, []
            self._ended(self.running, failed=True)
        elif end := _PACKAGE_END.match(line.strip()):
            self._package_ended(end[2], " ".join(words) if end[1] == "FAIL" else "")
        elif _COMPILER.match(line):
            self.compiler_errors[self.compiling].append(line.strip())
        elif _LOGGED.match(line):
            self.messages.append(line.strip())
        elif ("ns/op" in words and words[0] != "Unit") or '"Action":' in line:
            self.found.note(f"line {number}: left out, since it is damaged or incomplete: {line.strip()[:100]}")
        elif len(words) > 1:
            self._configure(words)

    def _configure(self, words: list[str]) -> None:
        if words[0] == "pkg:":
            if words[1] != self.package:
                self.end()
            self.package, self.running = words[1], ""
        elif words[0] == "#":
            self.compiling = words[-1].strip("[]")  # `PACKAGE.test` for its tests.
        elif words[0] in ("goos:", "goarch:", "cpu:"):
            self.context = self.context | {words[0][:-1]: " ".join(words[1:])}
            self.found.facts["cpu"] = self.context.get("cpu", "")
        elif words[0] == "Unit" and {"better=higher", "better=lower"} & set(words):
            self.directions[words[1]] = "higher" if "better=higher" in words else "lower"

    def _crashed(self, cause: str) -> None:
        if self.running:
            self.messages.append(cause)
            self._ended(self.running, failed=True)
        elif not (self.has_failure and cause.startswith("exit status")):
            self.causes.append(cause)

    def _package_ended(self, package: str, failure: str) -> None:
        if failure and self.running and package == (self.package or package):
            self._crashed(failure)
        if self.causes or (failure and not (self.has_failure and package == (self.package or package))):
            # Otherwise what did not compile is the package itself, or one that it imports.
            libraries = (lines for name, lines in self.compiler_errors.items() if not name.endswith(".test"))
            own = self.compiler_errors.get(f"{package}.test") or self.compiler_errors.get(package)
            errors = own or next(libraries, [])
            self.failed[package, package] = [failure, *(errors if "failed]" in failure else []), *self.causes]
        if not self.package:
            self.context["package"] = package
        self.context = {key: value for key, value in self.context.items() if key != "package"}
        self.running, self.causes, self.has_failure = "", [], False

    def end(self) -> None:
        """The package's output stops, perhaps without a word."""
        if self.running and self.has_begun:
            self._crashed(UNFINISHED)
        if self.causes:
            self.failed[self.package, self.package or "go run"] = self.causes
        self.causes, self.has_failure = [], False

    def _ended(self, name: str, failed: bool) -> None:
        if failed:
            self.has_failure = True
            # Messages come before this line under -v, and after it otherwise; the shared list catches both.
            messages = self.messages if self.running else []
            self.messages = self.failed.setdefault((self.package, name), [])
            self.messages.extend(messages)
        else:
            self.found.skip(subject_of(self.package, name))
            self.messages = []
        self.running = ""

    def failures(self) -> dict[Key, list[str]]:
        """Failures under the names that their results would have had, without parents that only pass one on."""
        parents = {(package, name.rpartition("/")[0]) for package, name in self.failed}
        # A failure in the first, single iteration is reported without the -N of GOMAXPROCS.
        suffixes = {match[0] if (match := PROCS.search(name)) else "" for _, name in self.measured}
        suffix = suffixes.pop() if len(suffixes) == 1 else ""
        return {
            (package, name.removesuffix(suffix) + suffix if _NAME.match(name) else name): messages
            for (package, name), messages in self.failed.items()
            if (package, name) not in parents
        }


def _figures(words: list[str]) -> Figures:
    """The (unit, value) pairs after an iteration count, which other output may precede on the line."""
    start = words.index("ns/op") - 2 if "ns/op" in words else 0
    if words and words[0].isdigit() and len(words) % 2 and all(as_number(word) is None for word in words[2::2]):
        start = 0
    if start < 0 or len(words) - start < 3 or not (len(words) - start) % 2 or not words[start][-1].isdigit():
        return []
    pairs = list(zip(words[start + 2 :: 2], words[start + 1 :: 2], strict=True))
    plausible = "ns/op" in words or (words[0].isdigit() and all(as_number(value) is not None for _, value in pairs))
    return pairs if plausible else []


def _output(source: Source) -> Iterator[tuple[int, str]]:
    """Numbered lines of text. `-json` splits lines over events, and mixes the events of packages."""
    unfinished: dict[str, list[str]] = defaultdict(list)
    current = ""
    for number, line in enumerate(source.lines, 1):
        if not (event := _event(line)):
            yield number, line
            continue
        package, text = as_text(event.get("Package")), as_text(event.get("Output"))
        unfinished[package].append(text)
        if text.endswith("\n"):
            if package not in ("", current):  # The compiler's events name none.
                yield number, f"pkg: {(current := package)}"
            yield from ((number, part) for part in "".join(unfinished.pop(package)).splitlines())


def _event(line: str) -> dict[str, object]:
    if not line.lstrip().startswith("{") or '"Action"' not in line:
        return {}
    try:
        return as_object(json.loads(line))
    except (ValueError, RecursionError):
        return {}


def _refuse_if_cut_off(source: Source) -> None:
    last = source.lines[-1].strip()
    words = last.split()
    if last.startswith('{"'):
        cut = not last.endswith("}")
    elif _FULL_NAME.match(last) and not is_cause(" ".join(words[1:])) and not OUTCOME.search(last):
        cut = not _figures(words[1:]) or any(unit != words[-1] and unit.startswith(words[-1]) for unit in _USUAL_UNITS)
    else:
        cut = False
    if cut:
        raise source.cut_off()
