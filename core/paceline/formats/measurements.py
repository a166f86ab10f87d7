"""`torch.utils.benchmark` Measurements, as `dataclasses.asdict` gives them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from paceline.formats.collector import Collector, Subject
from paceline.formats.fields import as_list, as_number, as_object, as_param, as_records, as_text
from paceline.formats.source import Source
from paceline.wire import Identity

_PARAMS = ("sub_label", "description", "env", "num_threads")


def recognises(source: Source) -> bool:
    return any("raw_times" in record for record in as_records(source.json))


def read(source: Source, found: Collector) -> None:
    read_measurements(as_records(source.json), found)


def read_measurements(measurements: Iterable[Mapping[str, object]], found: Collector) -> None:
    # Measurements of one task are repeats, and are pooled as `Measurement.merge` pools them.
    tasks: dict[tuple[Identity, str, str], tuple[Subject, list[object]]] = {}
    for measurement in measurements:
        spec = as_object(measurement.get("task_spec")) or measurement
        subject = subject_of(spec)
        number = as_number(measurement.get("number_per_run"))
        if not number or number < 1:
            found.note(f"{subject}: left out, since its number_per_run is not a positive number")
            continue
        _, samples = tasks.setdefault(
            (subject.identity, as_text(spec.get("stmt")), as_text(spec.get("setup"))), (subject, [])
        )
        for block in as_list(measurement.get("raw_times")):
            samples.append(block if (seconds := as_number(block)) is None else seconds / number)

    statements = Counter(identity for identity, _ in {task[:2] for task in tasks})
    for (identity, statement, setup), (subject, samples) in tasks.items():
        if statements[identity] > 1:
            subject = replace(subject, params={**subject.params, "stmt": statement})
        found.add_samples(replace(subject, context={"setup": setup}), [samples])


def subject_of(spec: Mapping[str, object]) -> Subject:
    params = {key: as_param(value) for key in _PARAMS if (value := spec.get(key))}
    return Subject(as_text(spec.get("label")) or as_text(spec.get("stmt")).strip(), params)
