"""Forms of known tools' output that are not read, since they round or leave out too much, and what to ask for."""

import re

from paceline.formats.source import Source

# A mark of the form, its name, and how the tool writes one that is read.
_FORMS = (
    (r"^\|.*\| +Samples +\|.*\| +(?:GPU|CPU) Time +\||^Pass: (?:Cold|Batch): ", "nvbench's Markdown", "--json FILE"),
    (r'"Average GPU Time \(Cold\)": *\{', "an early nvbench's JSON", "--csv FILE"),
    (r"={5} Serving Benchmark Result ={5}", "vLLM's console report", "--save-result"),
    (
        r"^Throughput: [\d.]+ requests/s, |^Avg latency: [\d.]+ seconds",
        "vLLM's console report",
        "--output-json FILE",
    ),
    (r"^ *Time \((?:mean|abs) .{1,5}\): |^ *Wall Time +[\d.]+ ", "hyperfine's console report", "--export-json FILE"),
    (r"^ *name +hz +min +max +mean", "vitest's console report", "--outputJson FILE"),
    (r'"numTotalTestSuites"', "vitest's report of tests", "`vitest bench --outputJson FILE`"),
    (r"^Name \(time in \w+\) +\w", "pytest-benchmark's console report", "--benchmark-json FILE"),
    (r"^Benchmark .*Mode +Cnt +Score", "JMH's console report", "-rf json"),
    (r"Mean \+- std dev: ", "pyperf's console report", "-o FILE"),
    (r"^Times are in \w+ \(\w+\)\.", "the table of torch's Compare", "pickle.dump(measurements, file)"),
    (r"^\| *Method .*\| *Mean .*\| *(?:Allocated|Gen ?0) ", "BenchmarkDotNet's Markdown", "--exporters json"),
    (r"Measurement_Nanoseconds", "BenchmarkDotNet's CSV of measurements", "--exporters json"),
    (r'"catch2-version"|<testsuite .*classname="\S+\.global"', "Catch2's JSON or JUnit report", "--reporter xml"),
    (r'^\{ "type": "(?:suite|bench)"', "libtest's JSON", "--format pretty"),
)
_MARKS = [(re.compile(mark, re.MULTILINE), form, flag) for mark, form, flag in _FORMS]
_LONGEST_LINE = 300


def advice(source: Source) -> str | None:
    """What to tell the user, if the file is in one of these forms."""
    text = "\n".join(line[:_LONGEST_LINE] for line in source.lines)
    for mark, form, flag in _MARKS:
        if mark.search(text):
            return f"this is {form}, which Paceline does not read; have the tool write its results with {flag}"
    return None
