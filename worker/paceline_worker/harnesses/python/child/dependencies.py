"""What a suite imports from outside its project, which later pairs' fork servers then import once for both sides."""

from __future__ import annotations

import contextlib
import importlib
import os
import re
import sys

_INCIDENTAL = re.compile(r"PYTEST_\w+|\w+_CACHE_DIR")


class _Environment:
    """The variables that have been set since it was made. A library may read them as it is imported."""

    def __init__(self) -> None:
        self._before = dict(os.environ)

    def changes(self) -> list[list[str]]:
        changed = {*self._before.items()} ^ {*os.environ.items()}
        return sorted([name, value] for name, value in changed if not _INCIDENTAL.fullmatch(name))


class DependencyRecorder:
    """An import finder that finds nothing. It notes the imports that the project's code leads to."""

    def __init__(self, checkout: str) -> None:
        self._checkout, self._environment = checkout + os.sep, _Environment()
        self._found: list[tuple[str, list[list[str]]]] = []

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        frame = sys._getframe(1)
        while frame.f_back and not frame.f_code.co_filename.startswith(self._checkout):
            frame = frame.f_back
            if frame.f_code.co_name == "<module>" and not frame.f_code.co_filename.startswith(self._checkout):
                return  # It comes with that module.
        if frame.f_back:
            self._found.append((name, self._environment.changes()))

    def take_new(self) -> list[tuple[str, list[list[str]]]]:
        """Those that are installed and were loaded since the last call, each with the variables that it met."""
        found, self._found = self._found, []
        return [(name, variables) for name, variables in found if self._is_installed(name)]

    def _is_installed(self, name: str) -> bool:
        with contextlib.suppress(KeyError, AttributeError, TypeError):
            # Asking a lazy module in the usual way would load it.
            return not object.__getattribute__(sys.modules[name], "__file__").startswith(self._checkout)
        return False


def import_dependencies(dependencies: list[tuple[str, list[list[str]]]]) -> bool:
    """Import them up to the first that the project has prepared for. Tells whether this process may still fork."""
    environment = _Environment()
    for name, variables in dependencies:
        if name not in sys.modules:
            if variables != environment.changes():
                break
            importlib.import_module(name)
    # Some libraries stop their threads for a fork. Any that remain, as a GPU's driver has, would be lost in it.
    if not (pid := os.fork()):
        os._exit(0)
    os.waitpid(pid, 0)
    return len(os.listdir("/proc/self/task")) == 1  # noqa: PTH208
