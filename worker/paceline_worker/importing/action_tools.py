"""Undoes what github-action-benchmark does to each tool's results, so that they get the identities our readers give."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from paceline.formats import action_custom, go, google_benchmark, jmh, rust
from paceline.formats.collector import Collector, Subject
from paceline.formats.fields import as_number, as_params, as_records, as_text, summary_of
from paceline.units import SECONDS, Better, parse_unit
from paceline.wire import Identity, Result

Bench = dict[str, Any]

_DIRECTIONS: dict[str, Better] = {"customBiggerIsBetter": "higher", "customSmallerIsBetter": "lower"}
_GO_NAME = re.compile(r"(\S*)(?: \((\S+)\))?( - .+)?")
_GO_PROCS = re.compile(r"^(\d+) procs", re.MULTILINE)

_ADVICE = {
    "pytest": "The action kept pytest-benchmark's means, and `paceline upload` takes medians. Where the two differ, "
    "the first upload shows as a step; `upload --statistic mean` avoids that.",
    "go": "The action did not keep the Go package of some benchmarks, and uploads name it, so these will start new "
    "series. To avoid that, import with --like and a file of today's `go test -bench` output.",
    "jmh": "The action did not keep JMH's mode, so times were taken for mode avgt. If yours is ss or sample, import "
    "with --like and a file of today's JMH results.",
    "like": "The action did not keep Catch2's test cases, and put BenchmarkDotNet's parameters in the names, so "
    "uploads will start new series. For Catch2, import with --like and a file of today's results.",
    "other": "Paceline has no reader for one of this history's tools. To continue its series, upload the same names "
    "and units as the action's custom JSON or as CSV.",
}


class Benches:
    """Reads the `benches` of one history's entries."""

    def __init__(self, entries: Iterable[dict[str, Any]], like: Iterable[Result]) -> None:
        self._packages: dict[str, set[str]] = defaultdict(set)
        self._modes: dict[Identity, set[str]] = defaultdict(set)
        self._test_cases: dict[str, set[str]] = defaultdict(set)
        self._caveats: set[str] = set()
        # Newer versions of the action name the package, which also settles it for the older entries.
        for bench in (b for entry in entries if entry.get("tool") == "go" for b in as_records(entry.get("benches"))):
            name, package, _ = _go_name(bench)
            self._packages[_without_procs(name)] |= {package} - {""}
        todays: dict[str, set[str]] = defaultdict(set)
        for result in like:
            todays[_without_procs(result.name)].add(result.params.get("package", ""))
            if test_case := result.params.get("test_case"):
                self._test_cases[result.name].add(test_case)
            if mode := result.params.get("mode"):
                self._modes[Identity.of(result.name, result.params | {"mode": ""}, result.metric)].add(mode)
        self._packages.update(todays)

    def advice(self) -> list[str]:
        return [text for tool, text in _ADVICE.items() if tool in self._caveats]

    def read(self, tool: str, benches: list[Bench], found: Collector) -> None:
        if tool == "go":
            self._read_go(benches, found)
        elif tool == "googlecpp":
            google_benchmark.read_rows([_google_row(bench) for bench in benches], found)
        else:
            for bench in benches:
                self._read_bench(tool, bench, found)

    def _read_bench(self, tool: str, bench: Bench, found: Collector) -> None:
        name, unit, value = as_text(bench.get("name")), as_text(bench.get("unit")), bench.get("value")
        if tool == "pytest" and parse_unit(unit).name == "ops/s":
            self._caveats.add(tool)
            rate = as_number(value)
            summary = summary_of(count=_labelled(bench, "rounds"), spread=_labelled(bench, "stddev", "range"))
            found.add_figure(Subject(name), 1 / parse_unit(unit).convert(rate) if rate else None, "mean", summary)
        elif tool == "cargo":
            summary = summary_of("range or stddev", spread=as_text(bench.get("range")).lstrip("±+/- "))
            found.add_figure(rust.subject_of(name, unit), value, "median", summary)
        elif tool == "jmh":
            found.add_figure(self._jmh_subject(name, unit, as_number(_labelled(bench, "threads"))), value, "mean")
        elif tool == "catch2" and len(cases := self._test_cases.get(name, set())) == 1:
            summary = summary_of(spread=as_text(bench.get("range")).lstrip("±+/- "))
            found.add_figure(Subject(name, {"test_case": next(iter(cases))}, unit=unit), value, "mean", summary)
        else:
            if tool == "catch2" or (tool == "benchmarkdotnet" and name.endswith(")")):
                self._caveats.add("like")
            elif tool not in (*_DIRECTIONS, "benchmarkjs", "benchmarkdotnet"):
                self._caveats.add("other")
            action_custom.read_row(bench, found, _DIRECTIONS.get(tool))

    def _jmh_subject(self, label: str, unit: str, threads: float | None) -> Subject:
        name, _, rest = label.partition(" ( ")
        try:
            params = as_params(json.loads(rest.removesuffix(" )") or "{}"))
        except (ValueError, RecursionError):
            name, params = label, {}
        modes = {"thrpt"}
        if parse_unit(unit).name == SECONDS:
            modes = self._modes.get(jmh.subject_of(name, params, "", threads, unit).identity, set())
        if len(modes) != 1:
            self._caveats.add("jmh")
            modes = {"avgt"}
        return jmh.subject_of(name, params, next(iter(modes)), threads, unit)

    def _read_go(self, benches: list[Bench], found: Collector) -> None:
        # A line with several figures is stored whole, with the rest of the line as its unit. Newer versions then
        # store each figure again, as `NAME - UNIT`.
        named = [(_go_name(bench), bench) for bench in benches]
        split = {(name, package) for (name, package, is_part), _ in named if is_part}
        samples: dict[tuple[str, str, str], list[object]] = defaultdict(list)
        for (name, package, is_part), bench in named:
            if is_part or (name, package) not in split:
                words = [bench.get("value"), *as_text(bench.get("unit")).split()]
                for value, unit in zip(words[::2], words[1::2], strict=False):
                    samples[package or self._go_package(name), name, str(unit)].append(value)
        for key, values in samples.items():
            found.add_samples(go.subject_of(*key), [values])

    def _go_package(self, name: str) -> str:
        packages = self._packages.get(_without_procs(name), set())
        if len(packages) == 1:
            return next(iter(packages))
        self._caveats.add("go")
        return ""


def _go_name(bench: Bench) -> tuple[str, str, bool]:
    """Go's own name, the package if the action kept it, and whether this is one figure of several."""
    label = as_text(bench.get("name"))
    parts = _GO_NAME.fullmatch(label)
    name, package, part = parts.groups("") if parts else (label, "", "")
    procs = _GO_PROCS.search(as_text(bench.get("extra")))
    return f"{name}-{procs[1]}" if procs else name, package, bool(part)


def _without_procs(name: str) -> str:
    return go.PROCS.sub("", name)


def _google_row(bench: Bench) -> dict[str, object]:
    row = {"name": bench.get("name"), "real_time": bench.get("value")}
    row["time_unit"] = as_text(bench.get("unit")).partition("/")[0]
    if cpu_time := _labelled(bench, "cpu"):
        row["cpu_time"] = cpu_time
    row["error_occurred"] = _labelled(bench, "iterations") == "0"  # The action stores an error as a time of zero.
    return row


def _labelled(bench: Bench, label: str, field: str = "extra") -> str | None:
    """The word after `label:` in the action's free text."""
    match = re.search(rf"^{label}: (\S+)", as_text(bench.get(field)), re.MULTILINE)
    return match[1] if match else None
