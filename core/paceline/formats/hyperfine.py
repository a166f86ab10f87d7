"""hyperfine 1's `--export-json`."""

from paceline.errors import PacelineError
from paceline.formats.collector import Collector, Subject
from paceline.formats.fields import as_list, as_object, as_param, as_params, as_records, as_text, summary_of
from paceline.formats.source import Source


def recognises(source: Source) -> bool:
    document = as_object(source.json)
    rows = document.get("results")
    return isinstance(rows, list) and ("schema_version" in document or any("command" in r for r in as_records(rows)))


def read(source: Source, found: Collector) -> None:
    for row in as_records(as_object(source.json).get("results")):
        if "measurements" in row:
            raise PacelineError("this is hyperfine 2's layout, which Paceline cannot read; export from hyperfine 1")
        subject = Subject(as_text(row.get("command")), as_params(row.get("parameters")))
        # Under --ignore-failure, a command that fails has an ordinary time.
        if codes := [code for code in as_list(row.get("exit_codes")) if code not in (0, "0")]:
            cause = "was ended by a signal" if codes[0] is None else f"exited with {as_param(codes[0])}"
            found.fail(subject, f"the command {cause}")
            continue
        times = as_list(row.get("times"))
        figures = {name: row.get(name) for name in ("min", "max", "mean", "median")}
        summary = summary_of(count=len(times), spread=row.get("stddev"), **figures)
        found.add_samples(subject, [[time] for time in times], summary)
