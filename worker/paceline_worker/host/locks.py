"""File locks, which end with their process however it dies: on the host, on its GPUs, and on anything else."""

import contextlib
import fcntl
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from paceline.errors import PacelineError

LOCK_FOLDER = Path("/tmp")  # Not TMPDIR, which schedulers give each job apart.


@contextlib.contextmanager
def holding(descriptor: int, *, shared: bool = False, wait: bool = True) -> Iterator[bool]:
    """Lock an open file, and close it afterwards. Gives False when it is taken and `wait` is off."""
    try:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
            held = True
        except BlockingIOError:
            held = False
        except OSError as error:
            raise PacelineError(
                f"a file cannot be locked ({error.strerror}): PACELINE_LOCKS and PACELINE_CACHE need a local disk"
            ) from None
        yield held
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def gpu_lock(uuid: str, note: Callable[[str], None]) -> Iterator[None]:
    """Wait until no other Paceline command measures on this GPU, and keep it so."""
    path = Path(os.environ.get("PACELINE_LOCKS") or LOCK_FOLDER, f"paceline-{re.sub(r'[^0-9A-Za-z-]', '', uuid)}.lock")
    with contextlib.ExitStack() as stack:
        if not stack.enter_context(holding(_open_for_all(path), wait=False)):
            note("Waiting for the GPU, which another Paceline command is measuring on")
            stack.enter_context(holding(_open_for_all(path)))
        yield


def visible_gpus() -> list[str]:
    """The GPUs that CUDA_VISIBLE_DEVICES gives this process for its own."""
    names = (name.strip() for name in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(","))
    return sorted({name for name in names if re.fullmatch(r"\w[\w-]*", name)})


@contextlib.contextmanager
def host_lock(folder: Path, gpus: Sequence[str]) -> Iterator[list[int] | None]:
    """Take the whole host for a job, or only these GPUs of it.

    Gives the locks' descriptors, or None while others measure. A process that inherits them holds the locks too.
    """
    wanted = [("host", bool(gpus)), *((f"gpu-{gpu}", False) for gpu in gpus)]
    with contextlib.ExitStack() as stack:
        descriptors = []
        for name, shared in wanted:
            descriptors.append(_open_for_all(folder / f"paceline-{name}.lock"))
            if not stack.enter_context(holding(descriptors[-1], shared=shared, wait=False)):
                break
        else:
            yield descriptors
            return
    yield None


def _open_for_all(path: Path) -> int:
    """Open a lock file that all users share. Linux would refuse another's file in /tmp if we offered to create it."""
    try:
        with contextlib.suppress(FileExistsError):
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL)
            os.fchmod(descriptor, 0o666)  # Whatever the umask.
            return descriptor
        # NFS locks only what is open for writing. 0.1.0 made them read-only.
        with contextlib.suppress(PermissionError):
            return os.open(path, os.O_RDWR | os.O_NOFOLLOW)
        return os.open(path, os.O_RDONLY | os.O_NOFOLLOW)
    except OSError as error:
        raise PacelineError(f"cannot use {path} as a lock: {error.strerror}; name a folder in PACELINE_LOCKS") from None
