"""Tells a benchmark that this host cannot run from one that failed, and words both for the parent."""

from __future__ import annotations

import os
import re
import sys
import traceback
from pathlib import Path
from typing import Any

# What CPU builds of torch, and CUDA builds that find no device, say when code reaches for CUDA. A driver that is too
# old is not among them: that host has a GPU, and whoever runs it means to measure there.
_NO_CUDA = re.compile(
    r"not compiled with CUDA|No CUDA GPUs are available|Found no NVIDIA driver|no CUDA-capable device"
    r"|CUDA driver version is insufficient|without ATen_cuda library"
    r"|not linked with support for cuda|with arguments from the '\w*CUDA' backend"
    r"|deserialize object on a CUDA device|instantiate dummy base class _?(Cuda|CUDA|Event|Stream)"
    r"|torch\.cuda\.\w+ requires CUDA|type torch\.cuda\.\w+ not available|has no attribute '_cuda_\w+'"
)
NO_GPU = "it needs CUDA, and torch finds no GPU here"
# Frames that are ours or a tool's, and tell a benchmark's author nothing.
_MACHINERY = re.compile(
    rf"^({re.escape(str(Path(__file__).parent) + os.sep)}|<frozen )"
    r"|/(importlib/__init__|timeit|benchmark/utils/timer)\.py$|/(_pytest|pluggy|asv_runner)/"
)


class NotApplicableError(Exception):
    """Says why what was asked cannot be measured here, through no fault of the benchmark."""


class ExplainedError(Exception):
    """A failure whose text is complete, and needs no traceback."""


class FatalError(Exception):
    """Says why no benchmark can be measured in this interpreter, or with these arguments."""


def failure_reply(error: BaseException) -> dict[str, Any]:
    if isinstance(error, FatalError):
        return {"fatal": str(error)}
    if reason := reason_to_skip(error):
        return {"skipped": reason}
    # A CUDA error outlives the call that caused it, and would fail every later benchmark.
    cuda = sys.modules.get("torch.cuda")
    return {"error": explain(error), "spoiled": bool(cuda and cuda.is_initialized())}


def reason_to_skip(error: BaseException) -> str | None:
    if isinstance(error, NotApplicableError) or type(error).__name__ == "SkipNotImplemented":  # The latter is asv's.
        return str(error) or "it asks to be skipped"
    cuda = sys.modules.get("torch.cuda")
    return NO_GPU if cuda and _NO_CUDA.search(str(error)) and not cuda.is_available() else None


def explain(error: BaseException) -> str:
    """The traceback, less our own frames and the tool's."""
    if isinstance(error, ExplainedError):
        return str(error)
    lines = traceback.format_exception_only(type(error), error)
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not _MACHINERY.search(frame.filename)]
    if frames:
        lines[:0] = ["Traceback (most recent call last):\n", *traceback.format_list(frames)]
    return "".join(lines).rstrip()
