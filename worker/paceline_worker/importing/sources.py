"""Recognises a history by its content, and hands it to its importer."""

from pathlib import Path

from paceline import formats
from paceline.errors import PacelineError
from paceline.formats import tables
from paceline_worker.importing import action_data, dated_table, folders
from paceline_worker.importing.history import ImportedHistory, ImportOptions
from paceline_worker.results.files import read_bytes

_KNOWN = "a data.js of github-action-benchmark, an asv results folder, a .benchmarks folder or a CSV file with dates"


def read_history(path: Path, options: ImportOptions) -> ImportedHistory:
    if path.is_dir() and (path / "data.js").is_file():
        path /= "data.js"
    history = folders.read(path, options) if path.is_dir() else _read_file(path, options)
    if not history.runs:
        causes = "".join(f"; {note}" for note in history.notes[:3]) or f"; import takes {_KNOWN}"
        raise PacelineError(f"{path}: there are no runs in it{causes}")
    return history


def _read_file(path: Path, options: ImportOptions) -> ImportedHistory:
    data = read_bytes(path, options.reading)
    with formats.errors_naming(str(path)):
        source = formats.open_source(data, options.reading)
        if action_data.recognises(source):
            return action_data.read(source, options)
        if options.reading.format == "csv" or tables.recognises(source):
            return dated_table.read(source, options)
        raise PacelineError(source.json_problem or f"this is not {_KNOWN}; one run's results go to `paceline upload`")
