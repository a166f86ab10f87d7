"""Adapts an asv suite, through asv's own runner. Each benchmark with one combination of its `params` is a group.

As under asv, each runs in a process of its own, in a scratch folder that holds whatever its `setup_cache` wrote.
"""

from __future__ import annotations

import contextlib
import hashlib
import importlib
import itertools
import json
import math
import os
import pickle
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from asv_runner._aux import update_sys_path
from asv_runner.discovery import disc_benchmarks

from . import cuda
from .call_target import CallTarget
from .errors import ExplainedError, NotApplicableError, explain
from .server import Adapter, Offer
from .target import loaded_torch
from .work import stated_work

_DEFINES_MEM = re.compile(rb"^\s*def (mem_|Mem[A-Z_])", re.MULTILINE)
_NEEDS_PYMPLER = "mem_ benchmarks"


def open_suite(serve: Callable[[Adapter], None], root: str, files: list[str], scratch: str) -> None:
    serve(_AsvSuite(Path(root), files, Path(scratch)))


class _AsvSuite:
    def __init__(self, root: Path, files: list[str], scratch: Path) -> None:
        self._root, self._scratch, self.files = root, scratch, list(files)
        update_sys_path(str(root))
        # `collect` imports a broken file again, and so reports it.
        self._benchmarks = {one.name: one for one in disc_benchmarks(str(root), ignore_import_errors=True)}
        has_mem = any(_DEFINES_MEM.search((root / file).read_bytes()) for file in files if (root / file).is_file())
        if has_mem and "pympler" not in sys.modules:  # asv's runner would leave them out in silence.
            self.files.append(_NEEDS_PYMPLER)
        self.forks = sys.platform == "linux" and not cuda.is_in_use()

    def collect(self, file: str) -> list[dict[str, Any]]:
        if file == _NEEDS_PYMPLER:
            raise NotApplicableError("they need pympler, which comes with asv")
        parts = [part for part in Path(file).with_suffix("").parts if part != "__init__"]
        module = importlib.import_module(".".join([self._root.name, *parts]))
        return [
            {"key": json.dumps([name, *values]), "name": name, "source": "", "listed": _listed(benchmark, values)}
            for name, benchmark in self._benchmarks.items()
            if benchmark._attr_sources[-1] is module
            for values in itertools.product(*benchmark.params)
        ]

    def run(self, file: str, key: str, offer: Offer) -> None:
        name, *values = json.loads(key)  # Not by position: the other side may have further params.
        benchmark = self._benchmarks[name]
        benchmark.set_param_idx(list(itertools.product(*benchmark.params)).index(tuple(values)))
        self._enter_folder(benchmark)
        if benchmark.do_setup():
            raise NotApplicableError("its setup raises NotImplementedError, or it skips these params")
        try:
            _offer(benchmark, {**_listed(benchmark, values), "is_cached": bool(benchmark.setup_cache_key)}, offer)
        finally:
            benchmark.do_teardown()
            cuda.give_back_memory()

    def _enter_folder(self, benchmark: Any) -> None:
        """Go to the benchmark's scratch folder, and give it its cache, which is made once for each side."""
        self._scratch.mkdir(parents=True, exist_ok=True)
        if benchmark.setup_cache_key is None:
            os.chdir(tempfile.mkdtemp(dir=self._scratch))
            return
        folder = self._scratch / hashlib.sha256(benchmark.setup_cache_key.encode()).hexdigest()[:16]
        folder.mkdir(exist_ok=True)
        os.chdir(folder)
        if not Path("cache.pickle").exists():
            self._apart(lambda: _make_cache(benchmark))
        if not Path("cache.pickle").exists():
            raise ExplainedError("setup_cache crashed")
        cache = pickle.loads(Path("cache.pickle").read_bytes())
        if isinstance(cache, ExplainedError):
            raise cache
        if hasattr(benchmark, "set_cache"):
            benchmark.set_cache(cache)
        elif cache is not None:  # Before asv-runner 0.3.
            benchmark.insert_param(cache)

    def _apart(self, action: Callable[[], None]) -> None:
        """Act in a copy of this process, so that the action adds nothing to a benchmark's peak memory."""
        if not self.forks:
            action()
        elif pid := os.fork():
            os.waitpid(pid, 0)
        else:
            with contextlib.suppress(BaseException):
                action()
            os._exit(0)


def _make_cache(benchmark: Any) -> None:
    try:
        pickled = pickle.dumps(benchmark.do_setup_cache())
    except Exception as error:  # noqa: BLE001  Each benchmark that shares the cache fails with it.
        pickled = pickle.dumps(ExplainedError(explain(error)))
    Path("cache.pickle").write_bytes(pickled)


def _listed(benchmark: Any, values: Sequence[str]) -> dict[str, Any]:
    """What asv's benchmarks.json says of the benchmark, and the params of this combination."""
    described = {key: getattr(benchmark, key) for key in ("name", "type", "unit", "version")}
    return {**described, "param_names": list(benchmark.param_names), "values": list(values)}


def _offer(benchmark: Any, description: dict[str, Any], offer: Offer) -> None:
    if benchmark.type == "time" and hasattr(benchmark, "sample_time"):
        target = _AsvTarget(benchmark)
        # Like asv's own attributes, it may be the module's, the class's or the function's.
        work = stated_work(*(getattr(one, "work", None) for one in reversed(benchmark._attr_sources)), benchmark.func)
        offer({**description, "block_size": target.block_size, "work": work}, target)
        return
    if not math.isfinite(value := _as_number(benchmark.do_run())):
        raise NotApplicableError(f"it gives {value}")
    offer({**description, "value": value}, None)


def _as_number(value: Any) -> float:
    if not hasattr(value, "__float__"):
        raise TypeError(f"a track_ benchmark must return a number, not {type(value).__name__}")
    return float(value)


class _AsvTarget(CallTarget):
    """Runs `setup` again as often as asv would, so that the benchmark meets the state that it was written for."""

    def __init__(self, benchmark: Any) -> None:
        super().__init__(benchmark.func, getattr(benchmark, "timer", None), collects_garbage=False)
        self._benchmark = benchmark
        benchmark.run = lambda *arguments: arguments  # Only `do_run` knows them in every version of the runner.
        self.args = benchmark.do_run()
        self._is_raw = not hasattr(benchmark, "timer")  # A `timeraw_` gives code for a new interpreter to time.
        # Since version 0.3, the runner repeats a `setup` before every call.
        self._sets_up_each_call = bool(benchmark._setups and getattr(benchmark, "_setup_isolates_timed_calls", False))
        self.block_size = benchmark.number or (1 if self._sets_up_each_call else None)
        self._timed_since_setup: float | None = None

    def prepare(self, builds: str) -> list[int]:
        if loaded_torch() and not self._is_raw:
            self.time_block(1)  # So that it reaches for its GPUs.
        return super().prepare(builds)

    def time_block(self, number: int) -> float:
        if self._is_raw:
            return float(self._benchmark._get_timer(*self.args).timeit(number))
        if self._sets_up_each_call:
            return sum(self._time_after_setup(1) for _ in range(number))
        return self._time_after_setup(number)

    def drive(self, iterations: Iterator[None]) -> None:
        if self._is_raw:
            raise NotApplicableError("only the time of a timeraw_ benchmark can be measured")
        if self.block_size:
            self._set_up_if_due()
            self._timed_since_setup = 0.0
        super().drive(iterations)

    def _time_after_setup(self, number: int) -> float:
        self._set_up_if_due()
        seconds = self.time_calls(number)[0]
        self._timed_since_setup = (self._timed_since_setup or 0) + seconds
        return seconds

    def _set_up_if_due(self) -> None:
        """asv sets up before each sample, which is `number` calls, or else as many as fill `sample_time`."""
        timed = self._timed_since_setup
        if timed is not None and (self.block_size or timed >= self._benchmark.sample_time):
            self._benchmark.do_teardown()
            self._benchmark.do_setup()
            self._timed_since_setup = None
