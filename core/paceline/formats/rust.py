"""The output of `cargo bench`: libtest's lines, which Criterion can also print, and Criterion's default report."""

import re

from paceline.errors import PacelineError
from paceline.formats.collector import Collector, Subject, metric_for
from paceline.formats.fields import as_number, summary_of
from paceline.formats.source import Source

_BENCH = re.compile(r"bench:\s+(\S{1,40}) (\S{1,40}/iter)(?: \(\+/- ([^\s)]{1,40})\))?")
_ESTIMATES = re.compile(r"time:\s+\[" + r"\s+".join([r"([^\s%\]]{1,40})\s+([^\s\d%\]]{1,20})"] * 3) + r"\]")
_LIBTEST_MARK = re.compile(r"running \d+ tests?$|test .* \.\.\. FAILED")


def subject_of(name: str, unit: str = "ns/iter") -> Subject:
    return Subject(name, metric=metric_for(unit), unit=unit, better="lower")


def recognises(source: Source) -> bool:
    return any(_BENCH.search(line) or _ESTIMATES.search(line) or _LIBTEST_MARK.match(line) for line in source.lines)


def read(source: Source, found: Collector) -> None:
    running = ""  # Criterion prints the name before it measures, so other output can split the line.
    previous = ""
    for number, line in enumerate(map(str.strip, source.lines), 1):
        rest = line
        if line.startswith("test ") and " ..." in line:
            name, _, rest = line.removeprefix("test ").rpartition(" ..." if line.endswith(" ...") else " ... ")
            running = name.strip()
        if running and _read_libtest_outcome(running, rest.strip(), found):
            running = ""
        elif estimates := _ESTIMATES.search(line):
            _read_estimates(line[: estimates.start()].strip() or _name_in(previous), estimates, found)
        elif number == len(source.lines) and (rest != line or "time:   [" in line) and "%" not in line:
            raise PacelineError(f"the output is cut off in line {number}; did the tool finish writing it?")
        elif "bench:" in rest:
            found.note(f"line {number}: left out, since it is damaged or incomplete: {line[:100]}")
        previous = line or previous


def _read_libtest_outcome(name: str, text: str, found: Collector) -> bool:
    if bench := _BENCH.search(text):
        value, unit, spread = (part.replace(",", "") for part in bench.groups(""))
        # libtest prints the range and Criterion the standard deviation, in the same form.
        found.add_figure(subject_of(name, unit), value, "median", summary_of("range or stddev", spread=spread))
    elif text == "FAILED":
        found.fail(subject_of(name), "FAILED")
    elif text.partition(",")[0] == "ignored":
        found.skip(subject_of(name))
    elif text != "ok":
        return False
    return True


def _read_estimates(name: str, estimates: re.Match[str], found: Collector) -> None:
    low, low_unit, value, unit, high, high_unit = estimates.groups()
    bounds = as_number(low), as_number(high)
    spread = None
    if bounds[0] is not None and bounds[1] is not None and low_unit == unit == high_unit:
        spread = (bounds[1] - bounds[0]) / 2
    found.add_figure(subject_of(name, unit), value, "estimate", summary_of("half the interval", spread=spread))


def _name_in(line: str) -> str:
    """A long name has a line of its own. Where that was lost, the progress line before it still tells."""
    return line.removeprefix("Benchmarking ").removesuffix(": Analyzing").removesuffix(":")
