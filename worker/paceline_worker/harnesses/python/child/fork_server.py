"""A fork server: it imports the harness's tool once, then forks a measuring process for each request.

A request is one message on a socket: the folder to work in, with four pipes. Three are the server's, and on the fourth
go the new process's id and, when it has ended, its exit status.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import json
import os
import random
import select
import signal
import socket
import sys
from typing import Any

from .dependencies import import_dependencies
from .importing import standard_library_first
from .server import serve

_LARGEST_MESSAGE = 1 << 17


def serve_forks(socket_fd: int, tool: str, import_path: list[str], dependencies: list[Any]) -> None:
    channel = socket.socket(fileno=socket_fd)
    sys.path[:0] = import_path
    gc.disable()  # Collecting only slows the import down.
    with standard_library_first():
        preload(tool)
    if dependencies and not import_dependencies(dependencies):
        os._exit(1)
    gc.freeze()  # A collection in a fork would copy every page that holds an object.
    gc.enable()
    del sys.path[: len(import_path)]
    _padding = _unsettle_heap()
    channel.send(json.dumps(sorted({name.partition(".")[0] for name in sys.modules})).encode())

    reports: dict[int, int] = {}
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    while True:
        if woken in select.select([socket_fd, woken], [], [])[0]:
            os.read(woken, 4096)
            _report_ended(reports)
            continue
        message, pipes, _, _ = socket.recv_fds(channel, _LARGEST_MESSAGE, 4)
        if not message:
            os._exit(0)
        requests, replies, prints, report = pipes
        if pid := os.fork():
            for fd in (requests, replies, prints):
                os.close(fd)
            reports[pid] = report
            continue
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.set_wakeup_fd(-1)
        os.setsid()
        os.write(report, b"%d\n" % os.getpid())
        os.dup2(prints, 1)
        os.dup2(prints, 2)
        for fd in (prints, report, woken, wake, channel.detach(), *reports.values()):
            os.close(fd)
        os.chdir(message)
        serve(requests, replies)
        os._exit(1)


def preload(tool: str) -> None:
    """Import as much of a tool as can be had without asking about a GPU, whose driver does not survive a fork."""
    module = importlib.import_module(tool)
    # In a build of torch for GPUs, importing Timer asks. So there each fork does that for itself.
    if tool == "torch" and not any(getattr(module.version, kind, None) for kind in ("cuda", "hip", "xpu")):
        importlib.import_module("torch.utils.benchmark")


def _report_ended(reports: dict[int, int]) -> None:
    for pid in list(reports):
        with contextlib.suppress(BrokenPipeError):
            ended, status = os.waitpid(pid, os.WNOHANG)
            if ended:
                with os.fdopen(reports.pop(pid), "w") as report:
                    report.write(f"{os.waitstatus_to_exitcode(status)}\n")


def _unsettle_heap() -> list[bytes]:
    """Leave holes of random sizes in the heap.

    The system randomises only whole pages. Without this, an unrelated edit could give a tensor a worse alignment in
    every pair, and look like a regression.
    """
    chance = random.Random()
    blocks = [bytes(int(2 ** chance.uniform(1, 16))) for _ in range(1000)]
    return chance.sample(blocks, len(blocks) // 2)
