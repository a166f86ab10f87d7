"""C++ Timers. torch discards a build when its process ends, and one costs over a minute, so we keep it for the next."""

from __future__ import annotations

import hashlib
import importlib.util
import json
import shutil
from pathlib import Path
from typing import Any

from torch.utils.benchmark import Language, Timer
from torch.utils.benchmark.utils import cpp_jit


def is_cpp(timer: Timer) -> bool:
    return timer._language is Language.CPP


def needs_compiling(timer: Timer) -> bool:
    return is_cpp(timer) and getattr(timer._timer, "_timeit_module", None) is None


def load_or_compile(timer: Timer, builds: Path) -> None:
    compiled: Any = timer._timer
    code = {"stmt": compiled._stmt, "setup": compiled._setup, "global_setup": compiled._global_setup}
    folder = builds / hashlib.sha256(json.dumps(code).encode()).hexdigest()
    if library := next(folder.glob("*.so"), None):
        spec = importlib.util.spec_from_file_location(library.stem, library)
        assert spec
        assert spec.loader
        compiled._timeit_module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(compiled._timeit_module)
        return
    compiled._timeit_module = cpp_jit.compile_timeit_template(**code)
    folder.mkdir(exist_ok=True)
    built = Path(compiled._timeit_module.__file__)
    Path(shutil.copy(built, folder / "unfinished")).rename(folder / built.name)
