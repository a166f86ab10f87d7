"""The `data.js` in which github-action-benchmark keeps its history."""

import re
from typing import Any

from paceline.errors import PacelineError
from paceline.formats.collector import Collector
from paceline.formats.fields import as_commit, as_list, as_object, as_records, as_text, as_time
from paceline.formats.source import Source, parse_json
from paceline_worker.importing.action_tools import Benches
from paceline_worker.importing.history import ImportedHistory, ImportOptions

_PULL_COMMIT = re.compile(r"/pull/(\d{1,9})/commits/")


def recognises(source: Source) -> bool:
    return "BENCHMARK_DATA" in source.text[:1000].partition("{")[0] or "entries" in as_object(source.json)


def read(source: Source, options: ImportOptions) -> ImportedHistory:
    if "{" not in source.text:
        raise PacelineError("the file is cut off before its data")
    entries = as_object(as_object(source.json or parse_json(source.text, source.text.index("{"))).get("entries"))
    history = ImportedHistory("github-action-benchmark", groups_are="suite")
    groups = {group: [as_object(entry) for entry in as_list(listed)] for group, listed in entries.items()}
    benches = Benches([entry for listed in groups.values() for entry in listed], options.like)
    for group, listed in groups.items():
        for index, entry in enumerate(listed):
            _read_entry(f"entries[{group!r}][{index}]", entry, group, benches, history, options)
    history.advice += benches.advice()
    return history


def _read_entry(
    place: str, entry: dict[str, Any], group: str, benches: Benches, history: ImportedHistory, options: ImportOptions
) -> None:
    stated = as_object(entry.get("commit"))
    started = as_time(entry.get("date"))
    commit = as_commit(stated.get("id"), stated.get("timestamp"))
    if not commit or not (commit.time or started):
        history.notes.append(f"{place}: left out, since it has no commit or no date")
        return
    commit.title = as_text(stated.get("message")).strip().partition("\n")[0]
    found = Collector(options.reading)
    found.started = started
    benches.read(as_text(entry.get("tool")), as_records(entry.get("benches")), found)
    pull = _PULL_COMMIT.search(as_text(stated.get("url")))
    history.add(place, found, commit, group, f"pull/{pull[1]}" if pull else None)
