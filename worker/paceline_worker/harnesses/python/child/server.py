"""Answers the parent's requests, one JSON object a line, on two pipes that a benchmark's prints never reach.

A request is `{"method", "arguments"}` and calls that method of `Stage`. The reply is `{"value"}`, `{"error"}` when
it raised, or `{"skipped"}` when this host cannot do it. The first reply comes unasked: it describes the interpreter,
once torch is imported.
"""

from __future__ import annotations

import atexit
import faulthandler
import json
import os
import platform
import select
import signal
import sys
import threading
import traceback
from pathlib import Path
from typing import Any, TextIO

_OWN_FRAMES = (str(Path(__file__).parent), "<frozen ")
_MACHINERY = (f"importlib{os.sep}__init__.py", f"{os.sep}timeit.py", f"benchmark{os.sep}utils{os.sep}timer.py")


def serve(request_fd: int, reply_fd: int, import_path: list[str]) -> None:
    for fd in (request_fd, reply_fd):
        os.set_inheritable(fd, False)
    faulthandler.enable(all_threads=False)
    faulthandler.register(signal.SIGUSR1, all_threads=False)  # The parent asks where a benchmark hangs.
    threading.Thread(target=_die_with_parent, args=(request_fd,), daemon=True).start()
    requests, replies = os.fdopen(request_fd, encoding="ascii"), os.fdopen(reply_fd, "w", encoding="ascii")
    own_pid = os.getpid()

    sys.path[:0] = import_path
    try:
        import torch

        from .session import Stage
        from .skipping import reason_to_skip
    except Exception as error:  # noqa: BLE001
        _send(replies, {"error": _explain(error)})
        return
    stage = Stage(pinned_paths=len(import_path))
    cuda = torch.version.cuda if torch.cuda.is_available() else None
    _send(replies, {"value": {"python": platform.python_version(), "torch": str(torch.__version__), "cuda": cuda}})

    for line in requests:
        request = json.loads(line)
        if request["method"] == "exit":
            break
        try:
            reply = {"value": getattr(stage, request["method"])(**request["arguments"])}
        except BaseException as error:  # noqa: BLE001  A benchmark that calls sys.exit has failed like any other.
            # A CUDA error outlives the call that caused it, and would fail every later benchmark.
            reply = {"error": _explain(error), "spoiled": torch.cuda.is_initialized()}  # type: ignore[no-untyped-call]
            if reason := reason_to_skip(error):
                reply = {"skipped": reason}
        if os.getpid() != own_pid:  # A benchmark forked, and this is the copy.
            os._exit(0)
        _send(replies, reply)

    atexit._run_exitfuncs()  # Suites may clean up there. The rest of a normal exit is slow, and can hang on threads.
    os._exit(0)


def _send(replies: TextIO, reply: dict[str, Any]) -> None:
    replies.write(json.dumps(reply) + "\n")
    replies.flush()


def _die_with_parent(request_fd: int) -> None:
    hang_up = select.poll()
    hang_up.register(request_fd, select.POLLHUP)
    hang_up.poll()
    os.killpg(0, signal.SIGKILL)


def _explain(error: BaseException) -> str:
    """The traceback, less our own frames."""
    lines = traceback.format_exception_only(type(error), error)
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(_OWN_FRAMES) and not frame.filename.endswith(_MACHINERY)
    ]
    if frames:
        lines[:0] = ["Traceback (most recent call last):\n", *traceback.format_list(frames)]
    return "".join(lines).rstrip()
