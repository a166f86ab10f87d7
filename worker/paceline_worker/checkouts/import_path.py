"""The folders from which a project's own packages are imported, ahead of any copy that is installed."""

import importlib.metadata
import json
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import PathFinder
from pathlib import Path
from urllib.parse import unquote, urlsplit

from paceline_worker.host.packages import search_path


def import_folders(checkout: Path, origin: Path | None, declared: Sequence[Path], python: str) -> list[Path]:
    """The declared folders, `src`, the top, and those that were installed from the working tree at `origin`."""
    path = search_path(python)
    source = [] if _is_ordinary_package(checkout / "src", path) else [Path("src")]
    names = dict.fromkeys([*declared, *source, Path(), *(_installed_from(origin, path) if origin else ())])
    return [checkout / name for name in names if (checkout / name).is_dir()]


def built_only_where_installed(folder: Path, top: Path, python: str) -> str | None:
    """A package in `folder` that cannot be imported from there, as after `pip install .` of one with an extension."""
    elsewhere = [entry for entry in search_path(python) if entry and within(Path(entry).resolve(), [top]) is None]
    for package in sorted(init.parent for init in folder.glob("*/__init__.py")):
        installed = PathFinder.find_spec(package.name, elsewhere)
        for home in map(Path, (installed and installed.submodule_search_locations) or ()):
            if any(not (package / file.relative_to(home)).exists() for file in home.rglob("*.so")):
                return package.name
    return None


def within(path: Path, homes: Sequence[Path]) -> Path | None:
    """The path from the top of the first home that holds it. An environment that lies in a home is not of it."""
    for home in homes:
        if path.is_relative_to(home):
            name = path.relative_to(home)
            return None if "site-packages" in name.parts else name
    return None


def _is_ordinary_package(folder: Path, path: Sequence[str]) -> bool:
    """Whether it is imported as `src.x`, and has modules that would hide others' if it were on the path itself."""
    names = [file.stem for file in folder.glob("[!_]*.py")] if (folder / "__init__.py").is_file() else []
    others = [entry for entry in path if "site-packages" in entry or "dist-packages" in entry]
    return any(name in sys.stdlib_module_names or PathFinder.find_spec(name, others) for name in names)


def _installed_from(origin: Path, path: Sequence[str]) -> Iterator[Path]:
    """Where the working tree has the packages that pip installed from it, in editable mode or not."""
    for distribution in importlib.metadata.distributions(path=list(path)):
        address = urlsplit(json.loads(distribution.read_text("direct_url.json") or "{}").get("url", ""))
        project = Path(unquote(address.path)).resolve()
        if address.scheme != "file" or not (project.is_dir() and within(project, [origin])):
            continue
        files = distribution.files or []
        names = {file.parts[0].removesuffix(".py") for file in files}
        names |= set((distribution.read_text("top_level.txt") or "").split())
        for name in sorted(filter(str.isidentifier, names)):
            for pattern in (f"{name}/__init__.py", f"{name}.py"):
                found = (file for depth in ("", "*/") for file in project.glob(depth + pattern))
                if file := next((file for file in found if file.relative_to(project).parts[0] != "build"), None):
                    yield file.parents[pattern.count("/")].relative_to(origin)
        for path_file in (one for one in files if one.suffix == ".pth"):
            lines = Path(str(path_file.locate())).read_text(errors="replace").splitlines()
            yield from filter(None, (within(Path(line).resolve(), [origin]) for line in lines if line.startswith("/")))
