"""Lock files in a folder that all of a host's users share."""

import contextlib
import os
from pathlib import Path

from paceline.errors import PacelineError

LOCK_FOLDER = Path("/tmp")  # Not TMPDIR, which schedulers give each job apart.


def open_lock(path: Path) -> int:
    """Works on another user's file too, which Linux would refuse to open in /tmp if we offered to create it."""
    try:
        with contextlib.suppress(FileExistsError):
            descriptor = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_EXCL)
            os.fchmod(descriptor, 0o444)  # Whatever the umask.
            return descriptor
        return os.open(path, os.O_RDONLY | os.O_NOFOLLOW)
    except OSError as error:
        raise PacelineError(f"cannot use {path} as a lock: {error.strerror}; name a folder in PACELINE_LOCKS") from None
