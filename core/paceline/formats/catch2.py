"""Catch2's benchmarks, from its console reporter and its XML reporter."""

import re
from dataclasses import dataclass, field
from itertools import takewhile
from xml.etree import ElementTree

from paceline.errors import PacelineError
from paceline.formats.collector import Collector, Subject
from paceline.formats.crashes import UNFINISHED
from paceline.formats.fields import as_number, summary_of
from paceline.formats.source import MAX_NESTING, Source
from paceline.units import parse_unit

_XML_START = re.compile(r"<Catch(?:2TestRun)?[ >]")
_XML_END = re.compile(r"</Catch(?:2TestRun)?>")
_BANNER = re.compile(r" is a Catch2? v\d\S* host application")
_HEADER = re.compile(r"benchmark name\s+samples\s+iterations\s+(mean)?")
_TIME = r"([-+.\de]{1,30}) (ns|us|ms|s|m)"
_COUNTS = re.compile(rf"\s(\d+)\s+\d+\s+{_TIME}$")
_ESTIMATES = re.compile(rf"{_TIME}\s+{_TIME}\s+{_TIME}$")
_RULE = re.compile(r"([-.=])\1{38,}$")
_FAILED = re.compile(r"\S.*[:(]\d+\)?: FAILED:$")


def recognises(source: Source) -> bool:
    return any(mark.search(source.log) for mark in (_XML_START, _BANNER, _HEADER))


def read(source: Source, found: Collector) -> None:
    if not (start := _XML_START.search(source.log)):
        _ConsoleParser(found).read(source)
        return
    for case in _parse_xml(source.log, start.start()).iter("TestCase"):
        _read_element(case, [case.get("name", "")], found)


def _parse_xml(log: str, start: int) -> ElementTree.Element:
    """From the root element on there is no DTD, and so no entity to expand."""
    end = _XML_END.search(log, start)
    builder = ElementTree.TreeBuilder()
    root = builder.start("log", {})
    parser = ElementTree.XMLParser(target=builder)
    try:
        parser.feed(log[start : end.end() if end else None].encode(errors="replace"))
    except ElementTree.ParseError as error:
        raise PacelineError(f"invalid XML at line {error.position[0] + log.count(chr(10), 0, start)}") from None
    if not end and root.find(".//FatalErrorCondition") is None:  # After a fatal signal it leaves elements open.
        raise PacelineError(f"the XML is cut off at line {log.count(chr(10)) + 1}; did the tool finish writing it?")
    return root


def _subject(name: str, path: list[str]) -> Subject:
    """`path` is the test case and its sections."""
    return Subject(
        " ".join(name.split()), {"test_case": " ".join(" / ".join(path).split())} if any(path) else {}, unit="ns"
    )


def _read_element(element: ElementTree.Element, path: list[str], found: Collector) -> None:
    if len(path) > MAX_NESTING:
        raise PacelineError(f"the XML is nested deeper than the limit of {MAX_NESTING} levels")
    is_explained = False
    for child in element:
        if child.tag == "Section":
            _read_element(child, [*path, child.get("name", "")], found)
        elif child.tag == "BenchmarkResults":
            subject = _subject(child.get("name", ""), path)
            if (mean := child.find("mean")) is None:
                failed = child.find("failed")
                found.fail(subject, _text(child) if failed is None else failed.get("message", ""))
                is_explained = True
            else:
                spread = next((each.get("value") for each in child.iter("standardDeviation")), None)
                found.add_figure(
                    subject, mean.get("value"), "mean", summary_of(count=child.get("samples"), spread=spread)
                )
    failures = [
        _text(child)
        for child in element
        if child.tag in ("Exception", "FatalErrorCondition", "Failure")
        or (child.tag == "Expression" and child.get("success") == "false")
    ]
    if failures and not is_explained:
        found.fail(_subject(" / ".join(path), path), failures[0])


def _text(element: ElementTree.Element) -> str:
    return " ".join("".join(element.itertext()).split())


@dataclass
class _ConsoleParser:
    found: Collector
    path: list[str] = field(default_factory=list)
    title: list[str] = field(default_factory=list)  # The lines between the last two rules.
    width: int = 0  # Of the column of names, while in a table.
    only_means: bool = False  # As under --benchmark-no-analysis.
    name: list[str] = field(default_factory=list)
    count: str = ""
    figures: list[float | None] = field(default_factory=list)  # The mean, then the standard deviation.
    has_failed: bool = False

    def read(self, source: Source) -> None:
        lines, since_rule = source.lines, 0
        for index, line in enumerate(lines):
            text = line.strip()
            if rule := _RULE.match(text):
                self._rule(rule[1], lines[since_rule:index])
                since_rule = index + 1
            elif header := _HEADER.match(text):
                self.only_means = bool(header[1])
                self.width = text.index("samples") - (7 if self.only_means else 2)
            elif _FAILED.match(text[-2000:]):
                following = takewhile(str.strip, lines[index + 1 : index + 20])
                self._fail(" ".join(" ".join(following).split()))
            elif self.width and text:
                if index == len(lines) - 1 and not (_ESTIMATES.search(text) or self.only_means):
                    raise source.cut_off()
                self._table_line(line.rstrip())
        if self.name and not self.figures:
            causes = [crash for crash in source.crashes if crash.is_cause][-1:]
            self.found.explained.update(crash.lines.start for crash in causes)
            self._fail(causes[0].text if causes else UNFINISHED)
        self._end_benchmark()

    def _rule(self, kind: str, before: list[str]) -> None:
        self._end_benchmark()
        if kind == ".":  # It follows the test case's name and its place in the source.
            self.path, self.has_failed = _path(self.title), False
        if kind != "-" or not any(_HEADER.match(line.strip()) for line in before):
            self.width = 0
        self.title = before

    def _table_line(self, line: str) -> None:
        if self.count and (estimates := _ESTIMATES.search(line)):
            self.figures.append(_nanoseconds(estimates[1], estimates[2]))
            if len(self.figures) == 2:
                self._end_benchmark()
        elif counts := _COUNTS.search(line):
            self.name.append(line[: counts.start()].strip())
            self.count = counts[1]
            if self.only_means:
                self.figures.append(_nanoseconds(counts[2], counts[3]))
                self._end_benchmark()
        elif "Benchmark failed (" in line:
            name, _, message = line.partition("Benchmark failed (")
            self.name += [] if self.count else [name.strip()]
            self._fail(message.removesuffix(")"))
        elif not self.count and not line.startswith(" ") and len(line) <= self.width + 2:
            self.name.append(line)

    def _fail(self, message: str) -> None:
        if self.name and not self.figures:
            self.found.fail(_subject(_unwrapped(self.name, self.width), self.path), message)
        elif not self.has_failed:
            self.found.fail(_subject(" / ".join(self.path) or "catch2 run", self.path), message)
        self.has_failed = True
        self._end_benchmark()

    def _end_benchmark(self) -> None:
        if self.figures:
            summary = summary_of(count=self.count, spread=self.figures[1] if len(self.figures) > 1 else None)
            subject = _subject(_unwrapped(self.name, self.width), self.path)
            self.found.add_figure(subject, self.figures[0], "mean", summary)
        self.name, self.count, self.figures = [], "", []


def _nanoseconds(value: str, unit: str) -> float | None:
    number = as_number(value)
    return number and number * round(parse_unit("min" if unit == "m" else unit).factor * 1e9)


def _path(title: list[str]) -> list[str]:
    """Sections are indented, and a long test case's name is wrapped."""
    lines = [line.rstrip() for line in title if line.strip()]
    case = list(takewhile(lambda line: not line.startswith(" "), lines))
    return [_unwrapped(case, 79), *(line.strip() for line in lines[len(case) :])]


def _unwrapped(lines: list[str], width: int) -> str:
    """A word that is wider than its column is split with a hyphen, and others may be split at punctuation."""
    text = ""
    for line in lines:
        is_split = line.endswith("-") and len(line) >= width and " " not in line
        text += line[:-1] if is_split else line if line.endswith(("-", "/", "::")) else f"{line} "
    return text.strip()
