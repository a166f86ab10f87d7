"""What benchmark.js prints for `String(event.target)`."""

import re

from paceline.formats.collector import Collector, Subject
from paceline.formats.fields import as_number, summary_of
from paceline.formats.source import Source

_RATE = re.compile(r" x ([\d,.]{1,30}) ops/sec (?:±|Â±|\+/?-)(\S{1,20})% \((\d+) runs? sampled\)")
_BEGUN = re.compile(r" x [\d,.]{1,30}(?: o[^(]{0,30}(?:\([^)]{0,20})?)?$")
# A failure is the name and the error's own fields, of which a plain Error has none.
_FAILURE = re.compile(r"(?!Running\b|Results:)(\S.{0,1000}?): \s*(|\w*Error(?::.*)?|(?:message|name|code): .*)")


def recognises(source: Source) -> bool:
    return bool(_RATE.search(source.log))


def read(source: Source, found: Collector) -> None:
    suite = ""  # It prints no suite's name itself, but scripts often do.
    for number, line in enumerate(source.lines, 1):
        if rate := _RATE.search(line):
            value, percent = as_number(rate[1].replace(",", "")), as_number(rate[2])
            spread = value and percent and value * percent / 100
            summary = summary_of("half the 95% interval", count=rate[3], spread=spread)
            subject = Subject(line[: rate.start()].strip(), {}, "throughput", "ops/s", context={"suite": suite})
            found.add_figure(subject, value, "mean", summary)
        elif number == len(source.lines) and _BEGUN.search(line):
            raise source.cut_off()
        elif failure := _FAILURE.fullmatch(line.lstrip()):
            found.fail(Subject(failure[1], context={"suite": suite}), failure[2] or "it threw an error")
        elif line.strip("-=# \t") and not line.lstrip().startswith(("Fastest is", "Slowest is")):
            suite = line.strip("-=#: \t")
