"""Our stand-in for pytest-benchmark's `benchmark` fixture. Where that would time a function, this offers it."""

from __future__ import annotations

import math
import statistics
import sys
from collections.abc import Callable, Iterator
from typing import Any

from .call_target import CallTarget
from .server import Offer

_MOST_PEDANTIC_BLOCKS = 100


class BenchmarkFixture:
    disabled = skipped = has_error = False
    enabled = True

    def __init__(
        self, item: Any, offer: Offer, clock: Callable[[], float] | None, collects_garbage: bool, group: str | None
    ) -> None:
        callspec = getattr(item, "callspec", None)
        self.name, self.fullname, self.group = item.name, item.nodeid, group
        self.param, self.params = getattr(callspec, "id", None), getattr(callspec, "params", None)
        self.extra_info: dict[str, Any] = {}
        self.stats: _Statistics | None = None
        self._fixtures: list[str] = getattr(item, "fixturenames", [])
        self._offer, self._clock, self._collects_garbage = offer, clock, collects_garbage
        self._is_used = False
        self._cleanup_callbacks: list[Callable[[], object]] = []  # pytest-benchmark's own `weave` adds to these.

    def __call__(self, function_to_benchmark: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Measure a function, and give what its last call returned."""
        self._use()
        target = _RecordingTarget(function_to_benchmark, self._clock, self._collects_garbage)
        target.args, target.kwargs = args, kwargs
        function_to_benchmark(*args, **kwargs)  # What it raises is the test's to handle, as with `pytest.raises`.
        self._measure(target, {})
        seconds, result = target.time_calls(1)
        self.stats = _Statistics(target.seconds or [seconds], self.extra_info)
        return result

    def pedantic(
        self,
        target: Callable[..., Any],
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
        setup: Callable[[], Any] | None = None,
        teardown: Callable[..., Any] | None = None,
        rounds: int = 1,
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> Any:
        """Measure a function with no more calls than pytest-benchmark makes, since a test may count on that."""
        self._use()
        if min(rounds, iterations) < 1 or warmup_rounds < 0:
            raise ValueError("`rounds` and `iterations` must be positive, and `warmup_rounds` not negative")
        if iterations > 1 and setup:
            raise ValueError("a `setup` function allows only one of `iterations`")
        pedantic = _PedanticTarget(target, self._clock, self._collects_garbage)
        pedantic.arrange(args, kwargs or {}, setup, teardown, iterations)
        for _ in range(warmup_rounds):
            pedantic.run_round(iterations)
        rounds_per_block = math.ceil(rounds / _MOST_PEDANTIC_BLOCKS)
        self._measure(pedantic, {"block_size": rounds_per_block * iterations, "blocks": rounds // rounds_per_block})
        while len(pedantic.seconds) < rounds and not pedantic.is_cut_short:
            pedantic.time_block(iterations)
        if iterations > 1:
            pedantic.run_round(1)
        self.stats = _Statistics(pedantic.seconds, self.extra_info)
        return pedantic.result

    def clean_up(self) -> None:
        while self._cleanup_callbacks:
            self._cleanup_callbacks.pop()()

    def _use(self) -> None:
        if self._is_used:
            raise RuntimeError("the benchmark fixture can be used only once in a test")
        self._is_used = True

    def _measure(self, target: _RecordingTarget, description: dict[str, int]) -> None:
        tracer, profiler = sys.gettrace(), sys.getprofile()  # Such as coverage's, which pytest-benchmark pauses too.
        sys.settrace(None)
        sys.setprofile(None)
        try:
            self._offer({**description, "fixtures": self._fixtures}, target)
        finally:
            sys.settrace(tracer)
            sys.setprofile(profiler)
        if target.error:  # pytest decides what it means: the test may expect to fail.
            raise target.error


class _RecordingTarget(CallTarget):
    """Keeps what the test will want afterwards: each block's seconds for one call, and any error."""

    def __init__(self, function: Callable[..., Any], clock: Callable[[], float] | None, collects_garbage: bool) -> None:
        super().__init__(function, clock, collects_garbage)
        self.seconds: list[float] = []
        self.error: BaseException | None = None

    def time_block(self, number: int) -> float:
        try:
            return self._time_and_record(number)
        except BaseException as error:
            self.error = error
            raise

    def _time_and_record(self, number: int) -> float:
        seconds = self.time_calls(number)[0]
        self.seconds.append(seconds / number)
        return seconds


class _PedanticTarget(_RecordingTarget):
    """A block is whole rounds. Each has its `setup` and `teardown` outside the clock."""

    result: Any = None

    def arrange(
        self,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        setup: Callable[[], Any] | None,
        teardown: Callable[..., Any] | None,
        iterations: int,
    ) -> None:
        self.args, self.kwargs, self._has_arguments = args, kwargs, bool(args or kwargs)
        self._setup, self._teardown, self._iterations = setup, teardown, iterations

    def run_round(self, calls: int) -> float:
        self._set_up()
        seconds, self.result = self.time_calls(calls)
        self._tear_down()
        return seconds

    def drive(self, iterations: Iterator[None]) -> None:
        self._set_up()
        super().drive(iterations)
        self._tear_down()

    def _time_and_record(self, number: int) -> float:
        rounds = [self.run_round(self._iterations) for _ in range(number // self._iterations)]
        self.seconds += [seconds / self._iterations for seconds in rounds]
        return sum(rounds)

    def _set_up(self) -> None:
        if self._setup and (arguments := self._setup()):
            if self._has_arguments:
                raise TypeError("give either `args` and `kwargs`, or a `setup` that returns them")
            self.args, self.kwargs = arguments

    def _tear_down(self) -> None:
        if self._teardown:
            self._teardown(*self.args, **self.kwargs)


class _Statistics:
    """What a test may read afterwards, as `benchmark.stats.stats.mean` or `benchmark.stats["mean"]`."""

    def __init__(self, seconds: list[float], extra_info: dict[str, Any]) -> None:
        self.extra_info = extra_info
        self.stats, self.data, self.sorted_data = self, seconds, sorted(seconds)
        self.rounds, self.iterations, self.total = len(seconds), 1, sum(seconds)
        self.min, self.max, self.mean = min(seconds), max(seconds), statistics.fmean(seconds)
        self.q1, self.median, self.q3 = statistics.quantiles(seconds) if len(seconds) > 1 else seconds * 3
        self.iqr = self.q3 - self.q1
        self.stddev = statistics.stdev(seconds) if len(seconds) > 1 else 0.0
        self.iqr_outliers = sum(not self.q1 - 1.5 * self.iqr <= one <= self.q3 + 1.5 * self.iqr for one in seconds)
        self.stddev_outliers = sum(abs(one - self.mean) > self.stddev for one in seconds)
        self.outliers = f"{self.stddev_outliers};{self.iqr_outliers}"
        self.ops = 1 / self.mean if self.mean else 0.0

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)

    def get(self, name: str, default: Any = None) -> Any:
        return getattr(self, name, default)

    def as_dict(self, **_: object) -> dict[str, Any]:
        figures = {name: value for name, value in vars(self).items() if name not in ("stats", "sorted_data")}
        return {**figures, "stats": figures}
