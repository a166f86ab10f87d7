"""A side as it is measured: a scratch copy of its checkout, with the head's suite laid over it.

A suite thus finds its own side by every route: `import`, a relative import, `__file__` and the working folder.
"""

import dataclasses
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from paceline_worker.checkouts.cache import remove_tree
from paceline_worker.harnesses.python.process import Launch, MeasuringProcess, Wrapper
from paceline_worker.measuring.suite import Suite
from paceline_worker.pairing.sides import Side

IMPORT_PATH = (Path("src"), Path())
_FOR_BENCHMARKS = re.compile(r"(^|[-_.])((micro)?bench(es|marks?|marking)?|perf|performance|suites?|tests?)$", re.I)
_COMPILED = {".so", ".dylib"}
_OBJECT_CODE = {".a", ".o"}


@dataclass(frozen=True)
class Workspace:
    launch: Launch
    suites: Sequence[Suite]
    folder: Path | None = None  # None for a side that is only an interpreter.
    originals: Sequence[Path] = ()  # Other copies of the project, from which nothing may be imported.

    def start(self, number: int, wrapper: Wrapper | None = None) -> MeasuringProcess:
        process = MeasuringProcess(self.launch, number, wrapper)
        self.confine(process)
        return process

    def confine(self, process: MeasuringProcess) -> None:
        if self.folder:
            process.request("confine", checkout=str(self.folder), originals=list(map(str, self.originals)))


def make_workspaces(base: Side, head: Side, suites: Sequence[Suite], launch: Launch, scratch: Path) -> list[Workspace]:
    """Relative folders in the launch's `import_path` and `cwd` are taken within each checkout."""
    folders = scratch / "base", scratch / "head"  # Of one length, since even that can shift a process's memory.
    made = [
        make_workspace(side, head, suites, launch, folder) for side, folder in zip((base, head), folders, strict=True)
    ]
    return [dataclasses.replace(one, originals=[*folders, *one.originals]) for one in made]


def make_workspace(side: Side, head: Side, suites: Sequence[Suite], launch: Launch, folder: Path) -> Workspace:
    launch = dataclasses.replace(launch, python=side.python or launch.python)
    if not side.folder:
        return Workspace(launch, suites)
    shutil.copytree(side.folder, folder, symlinks=True, copy_function=_copy_file)
    homes = [home.resolve() for home in (head.folder, head.origin) if home]
    own_suites = [_laid_over(suite, homes, folder) for suite in suites]
    import_path = [path for name in (*launch.import_path, *IMPORT_PATH) if (path := folder / name).is_dir()]
    cwd = folder / (launch.cwd or "")
    launch = dataclasses.replace(
        launch,
        import_path=import_path,
        cwd=cwd if cwd.is_dir() else folder,
        # For the interpreters that a benchmark starts.
        variables={**launch.variables, "PYTHONPATH": _python_path(import_path)},
    )
    return Workspace(launch, own_suites, folder, [home.resolve() for home in (side.folder, side.origin) if home])


def _python_path(import_path: Sequence[Path]) -> str:
    return os.pathsep.join(filter(None, [*map(str, import_path), os.environ.get("PYTHONPATH")]))


def _laid_over(suite: Suite, homes: Sequence[Path], folder: Path) -> Suite:
    """A folder that is named for benchmarks is all the suite's. In any other, neighbours are the project's code."""
    home = next((home for home in homes if suite.root.is_relative_to(home)), None)
    if not home or "site-packages" in suite.root.relative_to(home).parts:
        return suite
    root = folder / suite.root.relative_to(home)
    files = tuple(folder / file.relative_to(home) for file in suite.files)
    is_dedicated = suite.root != home and _FOR_BENCHMARKS.search(suite.root.name)
    for file in filter(Path.is_file, suite.root.rglob("*")) if is_dedicated else suite.files:
        name = file.relative_to(home)
        if not (_COMPILED.intersection(file.suffixes) and (folder / name).exists()):  # Each side has built its own.
            _replace(folder, name, file)
    return Suite(suite.name, root, files)


def _replace(folder: Path, name: Path, source: Path) -> None:
    """Never writes through a link, which may lead into the cache or out of the checkout."""
    for path in (folder / part for part in (*reversed(name.parents), name)):
        if path.is_symlink() or path.is_file():
            path.unlink()
    remove_tree(folder / name)
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    _copy_file(str(source.resolve()), str(folder / name))


def _copy_file(source: str, target: str) -> None:
    """Links compiled code, which is large. A benchmark may write to anything else, and would change the original."""
    if _COMPILED.intersection(Path(source).suffixes) or Path(source).suffix in _OBJECT_CODE:
        try:
            return os.link(source, target)
        except OSError:  # Another file system.
            pass
    shutil.copy2(source, target)
    return None
