"""Importing a tool, our own decorators, and suite files that find their siblings by plain or by relative name."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import os
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType


@contextlib.contextmanager
def standard_library_first() -> Iterator[None]:
    """For importing a tool, which a project's own `copy.py` or `profile.py` would break."""
    home = Path(os.__file__).parent
    standard = [entry for entry in sys.path if Path(entry) in (home, home / "lib-dynload")]
    sys.path[:0] = standard
    try:
        yield
    finally:
        for entry in standard:
            sys.path.remove(entry)


class LibraryLender:
    """The last of the import finders. It lends the parent's `paceline`, for its decorators, where none is installed."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [self._folder]) if name == "paceline" else None


class SuiteImporter:
    """The import path is: the pinned folders, the current file's folders, installed packages, the working folder."""

    def __init__(self, pinned_paths: int) -> None:
        self._pinned_paths = pinned_paths
        self._folders: list[str] = []
        self._modules: dict[Path, ModuleType] = {}
        sys.path.append(str(Path.cwd()))

    def enter(self, file: Path) -> ModuleType:
        """Make `file` the current one, importing it on first use."""
        root = file.parent
        while (root / "__init__.py").is_file() and root != root.parent:
            root = root.parent
        self._switch_to(list(dict.fromkeys([str(root), str(file.parent)])))
        if file not in self._modules:
            self._modules[file] = self._import(file, root)
        _stand_in_for_main(self._modules[file])
        return self._modules[file]

    def _switch_to(self, folders: list[str]) -> None:
        for left in self._folders:
            if left in sys.path[self._pinned_paths :]:
                del sys.path[sys.path.index(left, self._pinned_paths)]
            if left not in folders:
                _forget_namesakes(left, folders)
        sys.path[self._pinned_paths : self._pinned_paths] = self._folders = folders

    def _import(self, file: Path, root: Path) -> ModuleType:
        parts = [part for part in file.relative_to(root).with_suffix("").parts if part != "__init__"]
        top = root / parts[0] / "__init__.py" if file.parent != root else file
        if not any("." in part for part in parts) and _origin(parts[0]) == top:
            return importlib.import_module(".".join(parts))
        # Its name belongs to another module, as `random.py`'s does, or is none that `import` could find.
        name = f"_suite_{len(self._modules)}"
        loader = SourceFileLoader(name, str(file))
        spec = importlib.util.spec_from_file_location(name, file, loader=loader)
        assert spec
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        loader.exec_module(module)
        return module


def _stand_in_for_main(module: ModuleType) -> None:
    """Make `from __main__ import f` find the file's `f`, as it does in the script that the file once was."""

    def look_up(name: str) -> object:
        if name == "__all__":
            return [own for own in vars(module) if not own.startswith("_")]
        if name.startswith("__"):  # With a `__file__`, multiprocessing would run the suite again in each process.
            raise AttributeError(name)
        return getattr(module, name)

    vars(sys.modules["__main__"])["__getattr__"] = look_up


def _origin(name: str) -> Path | None:
    """The file that `import name` would give."""
    spec = getattr(sys.modules[name], "__spec__", None) if name in sys.modules else importlib.util.find_spec(name)
    return Path(spec.origin) if spec and spec.origin else None


def _forget_namesakes(left: str, entered: list[str]) -> None:
    """Two folders may each have a `helpers.py`. Without this, the second would be given the first's."""
    for path in Path(left).iterdir():
        name = path.stem
        loaded_from_here = name in sys.modules and _origin(name) in (path, path / "__init__.py")
        if loaded_from_here and PathFinder.find_spec(name, entered):
            for loaded in [loaded for loaded in sys.modules if loaded.partition(".")[0] == name]:
                del sys.modules[loaded]
