"""Folders with one result file for each run: asv's `results` and pytest-benchmark's `.benchmarks`."""

from pathlib import Path

from paceline import formats
from paceline.errors import PacelineError
from paceline.formats import Reading, ReadOptions
from paceline.formats.fields import as_commit, as_object, as_text
from paceline_worker.importing.history import ImportedHistory, ImportOptions, PastRun, commit_at
from paceline_worker.results.files import read_bytes, with_asv_benchmarks

_SOURCES = ("asv", "pytest-benchmark")
_NOT_RESULTS = {"benchmarks.json", "machine.json", "asv.conf.json"}
_NO_BRANCH = {"", "HEAD", "(detached head)", "(unknown)"}


def read(folder: Path, options: ImportOptions) -> ImportedHistory:
    history = ImportedHistory("", groups_are="testbed")
    sources: set[str] = set()
    dirty: list[PastRun] = []
    described: dict[Path, ReadOptions] = {}
    for path in _result_files(folder):
        if path.parent not in described:
            described[path.parent] = with_asv_benchmarks(path.absolute().parent, options.reading)
        try:
            with formats.errors_naming(str(path)):
                source = formats.open_source(read_bytes(path, options.reading), options.reading)
                reading = formats.read_source(source, described[path.parent])
                info = as_object(as_object(source.json).get("commit_info"))
                run = _past_run(reading, info, path.absolute().parent.name)
        except PacelineError as error:
            history.notes.append(f"left out {error}")
            continue
        (dirty if info.get("dirty") else history.runs).append(run)
        history.notes += reading.notes
        sources.add(reading.format)
    history.source = " and ".join(sorted(sources))
    _add_dirty_runs(history, dirty)
    return history


def _result_files(folder: Path) -> list[Path]:
    # Given a project's root or `.asv`, look only where the tools write: `.asv/env` holds whole environments.
    inner = [folder / name for name in (".benchmarks", ".asv/results", "results") if (folder / name).is_dir()]
    paths = (path for root in inner or [folder] for glob in ("*.json*", "*/*.json*") for path in root.glob(glob))
    return sorted(path for path in paths if path.is_file() and path.name not in _NOT_RESULTS)


def _past_run(reading: Reading, commit_info: dict[str, object], group: str) -> PastRun:
    if reading.format not in _SOURCES:
        raise PacelineError(f"it is a {reading.format} file, which is for `paceline upload`")
    file = reading.file
    commit = file.commit or as_commit(commit_info.get("id"), commit_info.get("time"))
    if not (when := (commit and commit.time) or file.started):
        raise PacelineError("it has no date")
    branch = as_text(commit_info.get("branch"))
    return PastRun(file, commit or commit_at(when), group, None if branch in _NO_BRANCH else branch, reading.facts)


def _add_dirty_runs(history: ImportedHistory, dirty: list[PastRun]) -> None:
    """Uncommitted edits may be experiments, so such a run counts only for a commit that has no other."""
    clean = {(run.commit.sha, run.group) for run in history.runs}
    kept = [run for run in dirty if (run.commit.sha, run.group) not in clean]
    history.runs += kept
    if dirty:
        history.advice.append(
            f"Of the runs that measured uncommitted changes, {len(kept):,} were filed under their last commit, "
            f"and {len(dirty) - len(kept):,} were left out because that commit has a clean run."
        )
