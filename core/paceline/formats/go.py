"""The output of `go test -bench`, plain or wrapped in `-json` events."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from paceline.errors import PacelineError
from paceline.formats.collector import Collector, Subject
from paceline.formats.fields import as_number, as_object, as_text
from paceline.formats.source import Source
from paceline.units import Better

_NAME = re.compile(r"Benchmark(?![a-z])")
_FULL_NAME = re.compile(r"Benchmark[A-Z\d_]")
_OUTCOME = re.compile(r"--- (FAIL|SKIP): (Benchmark\S*)")
_LOGGED = re.compile(r"\s+\S+\.go:\d+: ")
PROCS = re.compile(r"-\d{1,5}$")
_USUAL_UNITS = ("ns/op", "MB/s", "B/op", "allocs/op")

Key = tuple[str, str]  # Package and name.


def subject_of(package: str, name: str, unit: str = "ns/op", better: Better | None = None) -> Subject:
    metric = "time" if unit in ("ns/op", "sec/op") else unit
    return Subject(name, {"package": package} if package else {}, metric, unit, better)


def recognises(source: Source) -> bool:
    for _, line in _output(source):
        words = line.split()
        if line.startswith(("goos: ", "ok  \t", "FAIL\t")) or _OUTCOME.search(line):
            return True
        if words and _NAME.match(words[0]) and any("/" in unit for unit, _ in _figures(words[1:])):
            return True
    return False


def read(source: Source, found: Collector) -> None:
    log = _OutputParser(found)
    for number, line in _output(source):
        log.feed(number, line)
    _refuse_if_cut_off(source)

    failures = log.failures()
    for key, units in log.values.items():
        if key not in failures:
            for unit, values in units.items():
                found.add_samples(subject_of(*key, unit, log.directions.get(unit)), [values])
    for key, messages in failures.items():
        found.fail(subject_of(*key), "\n".join(dict.fromkeys(messages)))


@dataclass
class _OutputParser:
    found: Collector
    values: dict[Key, dict[str, list[str]]] = field(default_factory=lambda: defaultdict(lambda: defaultdict(list)))
    directions: dict[str, Better] = field(default_factory=dict)
    failed: dict[Key, list[str]] = field(default_factory=dict)
    package: str = ""
    running: str = ""  # Go prints the name first, so a benchmark's own output can come between it and its figures.
    messages: list[str] = field(default_factory=list)

    def feed(self, number: int, line: str) -> None:
        if not (words := line.split()):
            return
        if _NAME.match(words[0]):
            self.running, self.messages = words.pop(0), []
        if outcome := _OUTCOME.search(line):
            self._ended(outcome[2], failed=outcome[1] == "FAIL")
        elif self.running and (figures := _figures(words)):
            if words[0] != "0":  # A benchmark that is about to panic reports 0 iterations.
                for unit, value in figures:
                    self.values[self.package, self.running][unit].append(value)
                self.running = ""
        elif self.running and words[:1] in (["panic:"], ["fatal"], ["signal:"]):
            self.messages.append(" ".join(words))
            self._ended(self.running, failed=True)
        elif _LOGGED.match(line):
            self.messages.append(line.strip())
        elif ("ns/op" in words and words[0] != "Unit") or '"Action":' in line:
            self.found.note(f"line {number}: left out, since it is damaged or incomplete: {line.strip()[:100]}")
        elif len(words) > 1:
            self._configure(words)

    def _configure(self, words: list[str]) -> None:
        if words[0] == "pkg:":
            self.package, self.running = words[1], ""
        elif words[0] == "cpu:":
            self.found.facts["cpu"] = " ".join(words[1:])
        elif words[0] == "Unit" and {"better=higher", "better=lower"} & set(words):
            self.directions[words[1]] = "higher" if "better=higher" in words else "lower"

    def _ended(self, name: str, failed: bool) -> None:
        if failed:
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
        suffixes = {match[0] if (match := PROCS.search(name)) else "" for _, name in self.values}
        suffix = suffixes.pop() if len(suffixes) == 1 else ""
        return {
            (package, name.removesuffix(suffix) + suffix): messages
            for (package, name), messages in self.failed.items()
            if (package, name) not in parents
        }


def _figures(words: list[str]) -> list[tuple[str, str]]:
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
            if package != current:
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
    elif _FULL_NAME.match(last) and "panic:" not in words and not _OUTCOME.search(last):
        cut = not _figures(words[1:]) or any(unit != words[-1] and unit.startswith(words[-1]) for unit in _USUAL_UNITS)
    else:
        cut = False
    if cut:
        raise PacelineError(f"the output is cut off in line {len(source.lines)}; did the tool finish writing it?")
