"""One measurement on a host at a time; or, where workers are given GPUs of their own, one on each GPU."""

import contextlib
import fcntl
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from paceline_worker.host.locks import open_lock


def visible_gpus() -> list[str]:
    names = (name.strip() for name in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(","))
    return sorted({name for name in names if re.fullmatch(r"\w[\w-]*", name)})


@contextlib.contextmanager
def try_to_lock(folder: Path, gpus: Sequence[str]) -> Iterator[list[int] | None]:
    """The locks' descriptors, or None while others measure. A process that inherits them holds the locks too."""
    wanted = [("host", fcntl.LOCK_SH if gpus else fcntl.LOCK_EX), *((f"gpu-{gpu}", fcntl.LOCK_EX) for gpu in gpus)]
    with contextlib.ExitStack() as stack:
        held: list[int] | None = []
        for name, mode in wanted:
            descriptor = open_lock(folder / f"paceline-{name}.lock")
            stack.callback(os.close, descriptor)
            try:
                fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
            except BlockingIOError:
                stack.close()
                held = None
                break
            held = [*(held or ()), descriptor]
        yield held
