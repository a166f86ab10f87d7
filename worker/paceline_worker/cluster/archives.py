"""Folders as bytes, for nodes that share no file system with us."""

import gzip
import io
import tarfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from paceline.errors import PacelineError

LARGEST = 1 << 30  # Bytes before compression. The whole is held in memory, here and in Ray's object store.
_MODIFIED = 946_684_800  # One time for all, so that equal files give equal bytes. Zip files, as wheels, refuse 1970.


def pack(root: Path, paths: Iterable[Path], tokens: Sequence[str], follow_links: bool = False) -> bytes:
    """`paths` lie within `root`. Refuses a file that holds one of `tokens`."""
    packed, size = io.BytesIO(), 0
    with (
        gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=1, mtime=0) as stream,
        tarfile.open(fileobj=stream, mode="w") as archive,
    ):
        for path in sorted(paths):
            entry = tarfile.TarInfo(path.relative_to(root).as_posix())
            entry.mtime, content = _MODIFIED, b""
            if path.is_symlink() and not follow_links:
                entry.type, entry.linkname = tarfile.SYMTYPE, str(path.readlink())
            else:
                status = path.stat()
                if (size := size + status.st_size) > LARGEST:
                    raise PacelineError(
                        f"more than {LARGEST >> 20} MiB would be sent to the cluster, counting up to {entry.name}: "
                        "keep large data on the nodes, and out of the suite's folder and of git"
                    )
                content = path.read_bytes()
                entry.size, entry.mode = len(content), 0o755 if status.st_mode & 0o100 else 0o644
            if any(token.encode() in content for token in tokens):
                raise PacelineError(f"{entry.name} holds the Paceline token, and would be sent to the cluster: move it")
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def unpack(packed: bytes, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        # The default filter of Python 3.14 refuses links that git allows. Before 3.11.4 there are no filters.
        archive.extraction_filter = getattr(tarfile, "tar_filter", None)
        archive.extractall(folder)


def every_file(root: Path) -> Iterator[Path]:
    return (path for path in root.rglob("*") if path.is_symlink() or path.is_file())
