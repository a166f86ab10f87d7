"""pytest-benchmark's `--benchmark-json` and `--benchmark-autosave` files."""

from paceline.formats.collector import Collector, Subject
from paceline.formats.fields import as_commit, as_list, as_object, as_text, as_time, summary_of
from paceline.formats.source import Source
from paceline.rates import work_in


def recognises(source: Source) -> bool:
    document = as_object(source.json)
    rows = as_list(document.get("benchmarks"))
    return "benchmarks" in document and ("machine_info" in document or any("stats" in as_object(row) for row in rows))


def read(source: Source, found: Collector) -> None:
    document = as_object(source.json)
    commit = as_object(document.get("commit_info"))
    if not commit.get("dirty"):
        found.commit = as_commit(commit.get("id"), commit.get("time"))
    found.started = as_time(document.get("datetime"))
    cpu = as_object(as_object(document.get("machine_info")).get("cpu"))
    found.facts["cpu"] = as_text(cpu.get("brand_raw") or cpu.get("brand"))

    for row in map(as_object, as_list(document.get("benchmarks"))):
        stats = as_object(row.get("stats"))
        summary = summary_of(
            count=stats.get("rounds"),
            spread=stats.get("stddev"),
            **{name: stats.get(name) for name in ("min", "max", "mean", "median")},
        )
        # The test's id already names its parameters; `params` may hold memory addresses that differ in each run.
        subject = Subject(
            as_text(row.get("fullname") or row.get("name")), work=work_in(as_object(row.get("extra_info")))
        )
        found.add_samples(subject, [as_list(stats.get("data"))], summary)
