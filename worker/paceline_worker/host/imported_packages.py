"""The installed packages behind the modules that a process imported, with their versions."""

import importlib.metadata
import re
import sys
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from paceline.facts import MAX_PACKAGES, PACKAGES
from paceline.text import printable

_OURS = "paceline"
_RECORDED_MODULE = re.compile(r"^([\w/]+?)(?:/__init__)?(?:\.py|(?:\.[\w-]+)?\.so),", re.MULTILINE)
_STARTUP_HOOK = re.compile(r"_\w*editable|_distutils_hack")  # Every process imports these, whatever it uses.
_LONGEST = 100


def package_facts(modules: Iterable[str], path: Sequence[str], project: Sequence[Path]) -> dict[str, dict[str, str]]:
    """The fact that lists them, unless there are none. `path` is the process's `sys.path`.

    `project` has the folders of the project's own code, which is no dependency even where it is installed.
    """
    imported = {name for name in modules if name.partition(".")[0] not in sys.stdlib_module_names}
    own_names = {_OURS, *(name for folder in project for name in _declared_name(folder))}
    versions: dict[str, str | None] = {}
    for distribution in importlib.metadata.distributions(path=list(path)):
        try:
            used = _modules_of(distribution) & imported
            if not used or (name := _normalised(distribution.metadata["Name"])) in versions:
                continue  # The first on the path is the one that is imported.
            is_own = name in own_names or all(_is_in(project, module) for module in _outermost(used))
            versions[name] = None if is_own else distribution.version
        except (OSError, ValueError, TypeError, KeyError):
            continue  # What an interrupted installation left.
    found = [(printable(name, _LONGEST), printable(version, _LONGEST)) for name, version in versions.items() if version]
    return {PACKAGES: dict(sorted(found)[:MAX_PACKAGES])} if found else {}


def _modules_of(distribution: importlib.metadata.Distribution) -> set[str]:
    """Its files tell the packages of one namespace apart. An editable install, or the system's, does not list them."""
    recorded = _RECORDED_MODULE.findall(distribution.read_text("RECORD") or "")
    if modules := {file.replace("/", ".") for file in recorded if not _STARTUP_HOOK.match(file)}:
        return modules
    tops = (distribution.read_text("top_level.txt") or "").split()
    name = re.sub(r"[-.]", "_", distribution.metadata["Name"])
    return set(tops or [name, name.lower()])


def _outermost(modules: set[str]) -> Iterator[str]:
    return (name for name in modules if name.rpartition(".")[0] not in modules)


def _is_in(project: Sequence[Path], module: str) -> bool:
    places = (folder.joinpath(*module.split(".")) for folder in project)
    return any((place / "__init__.py").is_file() or place.with_suffix(".py").is_file() for place in places)


def _declared_name(folder: Path) -> list[str]:
    try:
        settings = tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8"))
        return [_normalised((settings.get("project") or settings["tool"]["poetry"])["name"])]
    except (OSError, ValueError, TypeError, KeyError):
        return []


def _normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
