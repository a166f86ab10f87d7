"""Keeps a project's imports within one checkout of it, wherever an editable install points."""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

_OWN_PACKAGE = __name__.partition(".")[0]


class _CachingLoader(SourceFileLoader):
    """Writes byte code in our copy of the project even where that is turned off, or every pair would compile it all."""

    def get_code(self, fullname: str) -> CodeType | None:
        before, sys.dont_write_bytecode = sys.dont_write_bytecode, False
        try:
            return super().get_code(fullname)
        finally:
            sys.dont_write_bytecode = before


class ImportIsolation:
    """An import finder that goes before all others. `originals` are the other copies of the project."""

    def __init__(self, import_path: list[str], checkout: str, originals: list[str]) -> None:
        self._checkout, self._import_path = Path(checkout), import_path
        self._originals = [Path(folder) for folder in originals]
        self._is_copy = bool(originals)
        self._installed = [Path(prefix).resolve() for prefix in (sys.prefix, sys.base_prefix)]
        self._checked: set[str] = set()
        self.on_import: Callable[[str], None] | None = None  # Is given each of the checkout's files, before it runs.
        sys.path[:] = [str(self._twin(entry) or entry) for entry in sys.path]

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = None if name.startswith(_OWN_PACKAGE) else self._find(name, path, target)
        if spec and spec.origin and self._holds(spec.origin):
            if self._is_copy and type(spec.loader) is SourceFileLoader:
                spec.loader = _CachingLoader(name, spec.origin)
            if self.on_import:
                self.on_import(spec.origin)
        return spec

    def _find(self, name: str, path: Sequence[str] | None, target: ModuleType | None) -> ModuleSpec | None:
        if self._is_ours(name) and (spec := PathFinder.find_spec(name, path or self._own_path())) and spec.origin:
            return self._moved(spec)
        for finder in sys.meta_path:
            if finder is not self and hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                return self._moved(spec)
        return None

    def new_imports(self) -> dict[str, dict[str, str]]:
        """The project's modules since the last call, with their files: the checkout's `own`, and `strays`."""
        found: dict[str, dict[str, str]] = {"own": {}, "strays": {}}
        for name in sys.modules.keys() - self._checked:
            self._checked.add(name)
            try:  # Asking a lazy module in the usual way would load it.
                file = object.__getattribute__(sys.modules[name], "__file__")
            except AttributeError:
                continue
            if not isinstance(file, str) or name.startswith(_OWN_PACKAGE) or not Path(file).is_absolute():
                continue
            if self._holds(file):
                found["own"][name] = file
            elif self._twin(file) or ("." not in name and self._is_ours(name)):
                found["strays"][name] = file
        return found

    def _own_path(self) -> list[str]:
        """The checkout's folders on the import path, where a tool such as pytest may have put more before ours."""
        within = [entry for entry in sys.path if self._holds(entry)]
        return [*within, *self._import_path]

    def _holds(self, place: str) -> bool:
        return Path(place).is_relative_to(self._checkout) and f"{os.sep}site-packages" not in place

    def _is_ours(self, name: str) -> bool:
        top = name.partition(".")[0]
        if top in getattr(sys, "stdlib_module_names", ()) or top == "__main__":
            return False
        spec = PathFinder.find_spec(top, self._import_path)
        return bool(spec and spec.origin)

    def _twin(self, place: str) -> Path | None:
        """The checkout's own version of a path in an original. Environments often lie in one, and are not of it."""
        if f"{os.sep}site-packages" in place:
            return None
        path = Path(place).resolve()
        for original in self._originals:
            if path.is_relative_to(original) and not path.is_relative_to(self._checkout):
                within = path.relative_to(original)
                inner = [prefix for prefix in self._installed if original in prefix.parents]
                if not any(map(path.is_relative_to, inner)):
                    return self._checkout / within
        return None

    def _moved(self, spec: ModuleSpec) -> ModuleSpec | None:
        if not spec.has_location:
            folders = list(spec.submodule_search_locations or ())
            if any(map(self._twin, folders)):  # A namespace package.
                spec.submodule_search_locations = [str(self._twin(folder) or folder) for folder in folders]
            return spec
        if not (twin := self._twin(str(spec.origin))):
            return spec
        if not twin.is_file():
            raise ModuleNotFoundError(f"No module named {spec.name!r} in this revision", name=spec.name)
        return importlib.util.spec_from_file_location(spec.name, twin)
