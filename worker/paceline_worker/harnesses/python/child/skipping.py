"""Tells a benchmark that this host cannot run from one that failed."""

from __future__ import annotations

import re

import torch

# What CPU builds of torch, and CUDA builds that find no device, say when code reaches for CUDA.
_NO_CUDA = re.compile(
    r"not compiled with CUDA|No CUDA GPUs are available|Found no NVIDIA driver|no CUDA-capable device"
    r"|CUDA driver version is insufficient|NVIDIA driver on your system is too old|without ATen_cuda library"
    r"|not linked with support for cuda|with arguments from the '\w*CUDA' backend"
    r"|deserialize object on a CUDA device|instantiate dummy base class _?(Cuda|CUDA|Event|Stream)"
    r"|torch\.cuda\.\w+ requires CUDA|type torch\.cuda\.\w+ not available|has no attribute '_cuda_\w+'"
)
_NO_GPU = "it needs CUDA, and torch finds no GPU here"


class NotApplicableError(Exception):
    """Says why what was asked cannot be measured here, through no fault of the benchmark."""


def reason_to_skip(error: BaseException) -> str | None:
    if isinstance(error, NotApplicableError):
        return str(error)
    return _NO_GPU if _NO_CUDA.search(str(error)) and not torch.cuda.is_available() else None


def require_device(name: str) -> None:
    device = torch.device(name)
    if device.type in ("cpu", "meta"):
        return
    backend = getattr(torch, device.type, None)
    if not (backend and backend.is_available() and (device.index or 0) < backend.device_count()):
        raise NotApplicableError(_NO_GPU if name == "cuda" else f"torch finds no {name} device here")
