"""`vitest bench --outputJson`."""

from paceline.formats.collector import Collector, Subject
from paceline.formats.fields import as_object, as_records, as_text, summary_of
from paceline.formats.source import Source


def recognises(source: Source) -> bool:
    return any("groups" in file for file in as_records(as_object(source.json).get("files")))


def read(source: Source, found: Collector) -> None:
    files = as_records(as_object(source.json).get("files"))
    for group in (group for file in files for group in as_records(file.get("groups"))):
        for row in as_records(group.get("benchmarks")):
            # The group's name begins with the file's path in the project.
            name = " > ".join(filter(None, (as_text(group.get("fullName")), as_text(row.get("name")))))
            subject = Subject(name, unit="ms")
            if row.keys().isdisjoint(("mean", "median")):  # One that throws is listed, and a skipped one is not.
                found.fail(subject, as_text(as_object(row.get("error")).get("message")) or "it gave no timings")
                continue
            figures = {key: row.get(key) for key in ("min", "max", "mean", "median")}
            found.add_samples(subject, [], summary_of(count=row.get("sampleCount"), spread=row.get("sd"), **figures))
