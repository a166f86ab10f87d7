"""From what the user names (a file, a folder or a bundled suite) to the files that hold benchmarks."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from paceline.errors import PacelineError

_BUNDLED = Path(__file__).parents[1] / "suites"
_DEFINES_BENCHMARK = re.compile(rb"^(?:\xef\xbb\xbf)?(?:[ \t]*(?:async +)?def +bench_|bench_\w* *=)", re.MULTILINE)
_NOT_SOURCE = {"__pycache__", "node_modules", "site-packages"}


@dataclass(frozen=True)
class Suite:
    name: str
    root: Path  # The folder that was named, or the one that holds the file. Absolute, like `files`.
    files: tuple[Path, ...]


def bundled_suites() -> dict[str, Path]:
    return {file.stem: file for file in sorted(_BUNDLED.glob("[!_]*.py"))}


def find_suite(argument: str, within: Path = Path()) -> Suite:
    """A file is named by its stem, a folder by its own name. Either goes before a bundled suite of that name."""
    path, bundled = (within / argument).resolve(), bundled_suites()
    if path.is_dir() and (files := tuple(_benchmark_files(path))):
        return Suite(path.name, path, files)
    if path.is_file() and path.suffix == ".py":
        return Suite(path.stem, path.parent, (path,))
    if argument in bundled:
        return Suite(argument, _BUNDLED, (bundled[argument],))
    if path.is_dir():
        raise PacelineError(f"{argument}: no Python file in this folder defines a bench_* function")
    if path.exists():
        raise PacelineError(f"{argument}: a suite is a .py file; `paceline upload` takes result files")
    raise PacelineError(f"{argument}: no such file, folder or bundled suite (bundled: {', '.join(bundled)})")


def find_suites(arguments: Sequence[str], within: Path = Path()) -> list[Suite]:
    """Each suite once. Two of one name are refused, for their results would share series."""
    found: dict[str, tuple[str, Suite]] = {}
    for argument in arguments:
        suite = find_suite(argument, within)
        first_argument, first = found.setdefault(suite.name, (argument, suite))
        if first != suite:
            raise PacelineError(f"{first_argument} and {argument} would both be the suite {suite.name}: rename one")
    return [suite for _, suite in found.values()]


def _benchmark_files(root: Path) -> Iterator[Path]:
    """Files are read, not imported, to tell: a script that lies in the folder must not run."""
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith(".") and name not in _NOT_SOURCE)
        for file in (Path(folder, name) for name in sorted(names) if name.endswith(".py") and name[0] != "."):
            if file.is_file() and _DEFINES_BENCHMARK.search(file.read_bytes()):
                yield file
