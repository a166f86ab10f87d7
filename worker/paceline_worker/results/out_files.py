"""Where `--out` puts each suite's result file."""

import os
import tempfile
from collections.abc import Sequence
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
        if planned.suffix == ".py":  # `--out *.py`, or a forgotten file name, would overwrite a suite.
            raise PacelineError(f"--out {out}: results are JSON, and will not be written to a Python file")
        try:
            if not _is_stream(planned):
                planned.resolve().parent.mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=planned.resolve().parent).close()
        except OSError as error:
            raise PacelineError(f"--out {out}: cannot write in {planned.parent}: {error.strerror}") from None
    return paths


def write_out_file(path: Path, file: ResultFile) -> None:
    """Readers find the whole of the old file or the whole of the new one."""
    text = file.to_json() + "\n"
    if _is_stream(path):
        with path.open("a", encoding="utf-8") as stream:
            stream.write(text)
        return
    write_atomically(path.resolve(), text.encode())


def _is_stream(path: Path) -> bool:
    """A pipe or the likes of /dev/null, which must not be replaced."""
    return path.is_fifo() or path.is_char_device()
