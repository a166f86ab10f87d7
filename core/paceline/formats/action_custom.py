"""The JSON that github-action-benchmark takes as `customSmallerIsBetter` and `customBiggerIsBetter`."""

import re
from typing import Any

from paceline.formats.collector import Collector, Subject, metric_for
from paceline.formats.fields import as_number, as_records, as_text, summary_of
from paceline.formats.source import Source
from paceline.units import BYTES, Better, parse_unit

_STATISTIC_AND_UNIT = re.compile(r"(median|mean|min|max) (\S+)", re.IGNORECASE)


def recognises(source: Source) -> bool:
    return any({"name", "value"} <= row.keys() for row in as_records(source.json))


def read(source: Source, found: Collector) -> None:
    for row in as_records(source.json):
        read_row(row, found)


def read_row(row: dict[str, Any], found: Collector, better: Better | None = None) -> None:
    """`better` is the workflow's direction, which the file itself does not hold."""
    statistic, unit = "value", as_text(row.get("unit")).strip()
    if (labelled := _STATISTIC_AND_UNIT.fullmatch(unit)) and parse_unit(labelled[2]).better:
        statistic, unit = labelled[1].lower(), labelled[2]
    # Here a size may be memory used or memory free.
    is_size = parse_unit(unit).name == BYTES
    subject = Subject(as_text(row.get("name")), metric=metric_for(unit), unit=unit, better=better, unsure=is_size)
    found.add_figure(subject, row.get("value"), statistic, summary_of("unspecified", spread=_spread(row)))


def _spread(row: dict[str, Any]) -> float | None:
    text = as_text(row.get("range")).lstrip("±+/- ")
    if not text.endswith("%"):
        return as_number(text or row.get("range"))
    percent, value = as_number(text[:-1]), as_number(row.get("value"))
    return None if percent is None or value is None else abs(value) * percent / 100
