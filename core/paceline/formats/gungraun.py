"""Gungraun, which was Iai-Callgrind and before that Iai: its console report, and `--output-format=json`."""

import re
from collections.abc import Iterator
from typing import Any

from paceline.formats import rust
from paceline.formats.collector import Collector, Subject
from paceline.formats.fields import as_list, as_object, as_records, as_text
from paceline.formats.source import Source

Counts = dict[tuple[str, str], object]  # By Valgrind's tool and the event, each as `_key` spells it.

_HEADLINE = re.compile(r"(\w+(?:::\w+)+)(?: (\w+)(?::|$)| |$)")
_COUNT = re.compile(r"\s+([A-Z][\w +-]{1,30}):\s+([\d.]+|N/A)(?=[| ]|$)")
_TOOL = re.compile(r"\s+={7} (\w+) =")
_CONSOLE_MARK = re.compile(r"^[ \t]+(?:Instructions:[ \t]+\d+(?:\||$| \()|={7} [A-Z]+ ={7})", re.MULTILINE)
_REGRESSED = re.compile(r"(?:Gungraun|Iai-Callgrind) result: Regressed")
# Events, as the report and the JSON spell them, with their metric, unit and exactness. The caches are simulated, and
# move with the layout of memory.
_METRICS = {
    spelling: metric
    for spellings, metric in {
        "instructions ir": ("instructions", "instructions", True),
        "estimatedcycles": ("estimated_cycles", "cycles", False),
        "l1hits l1accesses": ("l1_hits", "", False),
        "llhits l2hits l2accesses": ("ll_hits", "", False),
        "ramhits ramaccesses": ("ram_hits", "", False),
        "totalbytes": ("allocated", "B", True),
        "totalblocks": ("allocations", "allocations", True),
        "attgmaxbytes": ("peak_heap", "B", True),
    }.items()
    for spelling in spellings.split()
}


def recognises(source: Source) -> bool:
    return _has_json(source) or bool(_CONSOLE_MARK.search(source.log))


def read(source: Source, found: Collector) -> None:
    for path, identifier, counts in _from_json(source) if _has_json(source) else _from_console(source):
        subject = Subject(path, {"id": identifier} if identifier else {})
        usual = {tool for tool, event in counts if event in _METRICS}
        if not counts:
            found.note(f"{subject}: left out, since it has no count")
        for (tool, event), value in counts.items():
            if tool in usual and event not in _METRICS:  # The JSON has dozens, of which the report shows a few.
                continue
            metric, unit, exact = _METRICS.get(event, (event, "", False))
            metric = metric if tool in ("callgrind", "dhat") else f"{tool}_{metric}"
            found.add_figure(Subject(path, subject.params, metric, unit, "lower", exact), value, "value")
    if _REGRESSED.search(source.log):  # It then exits with an error, having measured everything.
        exits = (crash for crash in source.crashes if not crash.is_cause or crash.text.endswith("(exit status: 3)"))
        found.explained.update(crash.lines.start for crash in exits)
    rust.read(source, found)  # One `cargo bench` may run other harnesses too.


def _has_json(source: Source) -> bool:
    return '"module_path"' in source.text and '"benchmark_exe"' in source.text


def _from_console(source: Source) -> list[tuple[str, str, Counts]]:
    benchmarks: list[tuple[str, str, Counts]] = []
    tool, previous = "callgrind", ""
    for number, line in enumerate(source.lines, 1):
        if headline := _HEADLINE.match(line[:2000]):
            benchmarks.append((headline[1], headline[2] or "", {}))
            tool = "callgrind"
        elif title := _TOOL.match(line):
            tool = _key(title[1])
        elif count := _COUNT.match(line):
            if number == len(source.lines) and "|" not in line and not line.rstrip().endswith(")") and "|" in previous:
                raise source.cut_off()
            if count[1] == "Instructions" and "|" not in line and previous.isidentifier():  # Iai names no module.
                benchmarks.append((previous, "", {}))
            if benchmarks and count[2] != "N/A":  # That is an event which only the baseline has.
                benchmarks[-1][2][tool, _key(count[1])] = count[2]  # The total comes after any threads' parts.
        previous = line.rstrip() or previous
    return [benchmark for benchmark in benchmarks if benchmark[2]]


def _from_json(source: Source) -> Iterator[tuple[str, str, Counts]]:
    for summary in source.json_objects():
        if "module_path" in summary:
            counts: Counts = {
                (_key(tool), _key(event)): value
                for tool, events in _totals(summary)
                for event, compared in as_object(events).items()
                if (value := _own_side(as_object(compared))) is not None
            }
            yield as_text(summary["module_path"]), as_text(summary.get("id")), counts


def _totals(summary: dict[str, Any]) -> Iterator[tuple[str, object]]:
    """Each tool's events. Version 6 of the schema lists profiles, and versions 3 to 5 have a field for Callgrind."""
    for profile in as_records(summary.get("profiles")):
        for events in as_object(_at(profile, "summaries", "total", "summary")).values():
            yield as_text(profile.get("tool")), events
    yield "callgrind", _at(summary, "callgrind_summary", "callgrind_run", "total", "summary")


def _own_side(compared: dict[str, Any]) -> object:
    """`Left`, or the first of `Both`, is this run's. The other is the baseline's."""
    sides = as_object(compared.get("metrics"))
    value = sides.get("Left", next(iter(as_list(sides.get("Both"))), None))
    return as_object(value).get("Int", as_object(value).get("Float", value))


def _at(node: object, *keys: str) -> object:
    for key in keys:
        node = as_object(node).get(key)
    return node


def _key(text: str) -> str:
    return re.sub(r"\W", "", text).lower()
