"""Writing a file so that it appears whole or not at all, and recognising gzip."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path


def is_gzip(start: bytes) -> bool:
    """Whether data that begins with `start` is compressed with gzip. Two bytes are enough."""
    return start.startswith(b"\x1f\x8b")


def write_atomically(target: Path, content: bytes, *, private: bool = False) -> None:
    """Write `content` to `target`. Readers find all of the old file or all of the new, even after a crash."""
    with drafting(target, private=private) as draft:
        draft.write_bytes(content)


@contextlib.contextmanager
def drafting(target: Path, *, private: bool = False) -> Iterator[Path]:
    """An empty file to fill, which replaces `target` once the block has ended without an error and it is on disk.

    Only its owner can read a `private` file.
    """
    # A folder of its own also takes whatever a writer such as SQLite leaves beside the draft.
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=f".{target.name[:100]}-") as folder:
        draft = Path(folder, "draft").absolute()
        draft.touch(0o600 if private else 0o666)
        yield draft
        _flush(draft, os.O_RDWR)
        draft.replace(target)
    with contextlib.suppress(OSError):  # Windows and some network file systems cannot flush a folder.
        _flush(target.parent, os.O_RDONLY)


def _flush(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
