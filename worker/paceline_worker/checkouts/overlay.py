"""Laying the head's benchmark sources over a checkout, so that the same benchmarks measure both sides.

An overlay maps each path within the checkout to the file that replaces it.
"""

import filecmp
import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from paceline_worker.checkouts.cache import remove_tree

_SHARED_LIBRARIES = {".so", ".dylib"}
_OBJECT_CODE = {".a", ".o"}


def differing(folder: Path, overlay: Mapping[Path, Path]) -> dict[Path, Path]:
    """The part of `overlay` that would change something in `folder`."""
    return {
        name: source
        for name, source in overlay.items()
        if not ((folder / name).is_file() and filecmp.cmp(folder / name, source, shallow=False))
    }


def lay_over(folder: Path, overlay: Mapping[Path, Path]) -> None:
    """Replace files in `folder`, except for shared libraries, which each side has built for itself."""
    for name, source in overlay.items():
        if _SHARED_LIBRARIES.intersection(name.suffixes) and (folder / name).exists():
            continue
        # Never write through a link, which may lead into the cache or out of the checkout.
        for path in (folder / part for part in (*reversed(name.parents), name)):
            if path.is_symlink() or path.is_file():
                path.unlink()
        remove_tree(folder / name)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        copy_file(str(source.resolve()), str(folder / name))


def remove(folder: Path, names: Iterable[Path]) -> None:
    """Delete files in `folder`, but none that a link leads out to."""
    for name in names:
        if (folder / name).resolve().is_relative_to(folder.resolve()):
            (folder / name).unlink(missing_ok=True)


def copy_file(source: str, target: str) -> None:
    """Copy a file, or link it if it is compiled code, which is large. A benchmark may write to anything else."""
    if _SHARED_LIBRARIES.intersection(Path(source).suffixes) or Path(source).suffix in _OBJECT_CODE:
        try:
            os.link(source, target)
        except OSError:  # Another file system.
            pass
        else:
            return
    shutil.copy2(source, target)
