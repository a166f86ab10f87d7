"""Folders that are costly to fill, shared between processes, with the least recently used ones removed."""

import contextlib
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

from paceline_worker.host.locks import holding


def _default_folder() -> Path:
    folder = os.environ.get("PACELINE_CACHE") or platformdirs.user_cache_dir("paceline")
    return Path(folder).expanduser().resolve() / "checkouts"


@dataclass(frozen=True)
class Cache:
    """An entry is a folder, on which its users hold a shared lock. Locks end with their process, however it dies."""

    folder: Path = field(default_factory=_default_folder)
    most_entries: int = 8  # Entries in use are kept beyond this.

    @contextlib.contextmanager
    def entry(self, key: str, fill: Callable[[Path], None]) -> Iterator[Path]:
        """The folder that `fill` made for this key, now or earlier. If `fill` raises, nothing is kept."""
        entry = self.folder / f"entry-{key}"
        tree, ready = entry / "tree", entry / "ready"
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / ".gitignore").write_text("*\n")  # CI systems cache only what lies in the working tree.
        try:
            with _in_use(entry):
                with holding(os.open(entry / "filling", os.O_WRONLY | os.O_CREAT)):
                    if not ready.exists():
                        remove_tree(tree)
                        fill(tree)
                    ready.touch()
                yield tree
        finally:
            self._trim()

    def _trim(self) -> None:
        used = {entry: _last_used(entry) for entry in self.folder.glob("entry-*")}
        for rank, entry in enumerate(sorted(used, key=used.__getitem__, reverse=True)):
            if rank >= self.most_entries or not used[entry]:
                with contextlib.suppress(FileNotFoundError), _locked(entry, exclusive=True) as held:
                    if held and _last_used(entry) == used[entry]:
                        (entry / "ready").unlink(missing_ok=True)
                        remove_tree(entry)


def remove_tree(folder: Path) -> None:
    """Also removes the read-only folders that some build tools leave."""
    for parent, subfolders, _ in os.walk(folder):
        for path in (Path(parent, name) for name in subfolders):
            if not path.is_symlink():
                with contextlib.suppress(OSError):
                    path.chmod(stat.S_IRWXU)
    shutil.rmtree(folder, ignore_errors=True)


def _last_used(entry: Path) -> int:
    try:
        return (entry / "ready").stat().st_mtime_ns
    except FileNotFoundError:
        return 0


@contextlib.contextmanager
def _in_use(entry: Path) -> Iterator[None]:
    while True:
        with contextlib.ExitStack() as lock:
            with contextlib.suppress(FileExistsError):
                entry.mkdir(parents=True)
            try:
                held = lock.enter_context(_locked(entry, exclusive=False))
            except FileNotFoundError:
                continue
            if held:
                yield
                return


@contextlib.contextmanager
def _locked(entry: Path, exclusive: bool) -> Iterator[bool]:
    """Lock an entry, and tell whether that worked. Only a shared lock waits."""
    descriptor = os.open(entry, os.O_RDONLY)
    with holding(descriptor, shared=not exclusive, wait=not exclusive) as held:
        # The folder may have been removed and made again before we had the lock.
        yield held and os.path.samestat(os.fstat(descriptor), entry.stat())
