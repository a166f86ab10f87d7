"""Where `--out` puts each suite's result file, and `--html` the report."""

import os
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from paceline.errors import PacelineError
from paceline.files import write_atomically
from paceline.wire import ResultFile


def plan_out_files(out: str, suite_names: Sequence[str]) -> dict[str, Path]:
    """A path for each suite, checked now so that no measuring is lost to a folder that cannot be written."""
    if out == "-":
        raise PacelineError("--out needs a file: stdout holds the table")
    path = Path(out)
    if path.is_dir() or out.endswith(os.sep):
        paths = {name: path / f"{name}.json" for name in suite_names}
    elif len(suite_names) == 1 or _is_stream(path):
        paths = dict.fromkeys(suite_names, path)
    else:
        paths = {name: path.with_name(f"{path.stem}.{name}{path.suffix}") for name in suite_names}
    for planned in paths.values():
        _check(planned, f"--out {out}", "results are JSON")
    return paths


def plan_report_file(html: str, out_files: Iterable[Path] = ()) -> Path:
    """Checked now, as those of `--out` are."""
    path, given = Path(html), f"--html {html}"
    if html == "-" or os.path.isdir(path) or html.endswith(os.sep):  # noqa: PTH112
        raise PacelineError(f"{given}: give a file's name, such as report.html")
    _check(path, given, "a report is HTML")
    if not _is_stream(path) and path.resolve() in {out.resolve() for out in out_files}:
        raise PacelineError(f"{given}: --out writes there too")
    return path


def _check(path: Path, given: str, kind: str) -> None:
    if path.suffix == ".py":  # `--out *.py`, or a forgotten file name, would overwrite a suite.
        raise PacelineError(f"{given}: {kind}, and will not be written to a Python file")
    try:
        if not _is_stream(path):
            path.resolve().parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise PacelineError(f"{given}: cannot write in {path.parent}: {error.strerror}") from None


def write_out_file(path: Path, file: ResultFile) -> None:
    write_text(path, file.to_json() + "\n")


def write_text(path: Path, text: str) -> None:
    """Readers find the whole of the old file or the whole of the new one."""
    if _is_stream(path):
        with path.open("a", encoding="utf-8") as stream:
            stream.write(text)
        return
    write_atomically(path.resolve(), text.encode())


def _is_stream(path: Path) -> bool:
    """A pipe or the likes of /dev/null, which must not be replaced."""
    return path.is_fifo() or path.is_char_device()
