"""Steps one side's measuring process through a suite. One that dies is replaced, and goes on where it was."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from paceline.rates import Work, work_in
from paceline.wire import Identity
from paceline_worker.harnesses.python.process import (
    START_TIMEOUT,
    BenchmarkError,
    CannotMeasureError,
    MeasuringProcess,
    SkippedError,
)
from paceline_worker.measuring.plan import Instruments
from paceline_worker.measuring.tally import MetricSpec

_COMPILE_TIMEOUT = 1800.0  # A C++ Timer includes all of torch's headers.


@dataclass(frozen=True)
class Group:
    """What is run to get at benchmarks: a `bench_*` function, a test, or an asv benchmark with one set of params."""

    file: str
    key: str  # Tells it from the file's others.
    name: str
    source: str = field(repr=False)
    listed: Mapping[str, Any] | None = field(default=None, compare=False)  # Its one benchmark, if known beforehand.


@dataclass(frozen=True)
class Benchmark:
    identity: Identity
    group: Group
    definition: str | None
    metric: MetricSpec = field(default_factory=MetricSpec)
    instruments: Instruments = field(default_factory=Instruments)  # Those that its decorators ask for.
    value: float | None = None  # Of a benchmark that gives a number of its own, and has nothing to time.
    error: str | None = None  # Of a point of a grid that could not be built.
    threads: int | None = None  # How many it says that it uses.
    block_size: int | None = None  # The calls in a block, where the suite has fixed that.
    blocks: int | None = None  # How many blocks it can give, where the suite has fixed that.
    compiles: bool = False


class Status(NamedTuple):
    """What a process has done. Modules are those loaded since it last said, each with its file."""

    own: dict[str, str]  # The checkout's modules.
    strays: dict[str, str]  # Those of the project's other copies.
    watch: dict[str, Any] | None  # What its `Watch` says of the current benchmark.


class AbsentError(BenchmarkError):
    """The group ended without giving the benchmark."""


class SuiteIterator:
    def __init__(
        self,
        start: Callable[[], MeasuringProcess],
        opening: Mapping[str, object],
        describe: Callable[[Group, Mapping[str, Any]], Benchmark],
    ) -> None:
        """`opening` has the arguments of the child's `open`. The first process starts now, and is awaited later."""
        self._start, self._opening, self.describe = start, opening, describe
        self._files: list[str] | BenchmarkError | None = None  # None while the process is opening the suite.
        self._groups: dict[str, list[Group] | BenchmarkError] = {}
        self._group: Group | None = None
        self._has_group = False  # Another side may have found it.
        self._is_running = False  # Whether the process is within `_group`.
        self._position = 0  # In `seen`.
        self._ending: BenchmarkError | None = None  # Why `_group` gave no more than `seen`, once that is known.
        self._current: Benchmark | None = None
        self.seen: list[Identity] = []  # Of the current group, in order.
        self.skips: dict[str, str] = {}  # Of the current group.
        self.work: Work | None = None  # What the latest benchmark has stated, which a test may do as it ends.
        self.facts: dict[str, str | None] = {}
        self.modules: set[str] = set()  # All that its processes have imported.
        self.path: dict[str, None] = {}  # Where they looked for those, in order.
        self.dependencies: dict[str, object] = {}  # As `child.dependencies` records them, in order.
        self._restart()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            if error_type is None:
                self.stop()
        finally:
            self.process.kill()

    def stop(self) -> None:
        """End the process, letting the suite clean up. Whatever is asked next starts another."""
        with contextlib.suppress(BenchmarkError, CannotMeasureError):
            if self.process.alive:
                self.files()
                self._leave_group()
                self.process.close()

    def reload(self) -> None:
        """Try again what could not be imported, after the suite's files have changed."""
        self.stop()
        self.process.kill()
        self._groups, self._group = {}, None
        self._restart()

    def files(self) -> list[str]:
        """The suite's files. Raises `BenchmarkError` when the suite cannot be opened on this side."""
        if isinstance(self._files, list) and not self.process.alive:
            self._restart()
        if self._files is None:
            try:
                opened = self.process.receive(START_TIMEOUT)
                self._files = opened["files"]
                self.facts |= opened["facts"]
            except BenchmarkError as error:
                self._files = error
                self.process.kill()
        if not isinstance(self._files, list):
            raise self._files or BenchmarkError()
        return self._files

    def groups(self, file: str) -> list[Group]:
        """A file's groups. Raises `BenchmarkError` when it cannot be imported."""
        if file not in self._groups:
            self._leave_group()
            try:
                found = self.process.request("collect", file=file) if file in self.files() else []
                self._groups[file] = [Group(file, **group) for group in found]
            except BenchmarkError as error:
                self._groups[file] = error
        if isinstance(groups := self._groups[file], BenchmarkError):
            raise groups
        return groups

    def begin(self, group: Group) -> None:
        """Stand before the group's first benchmark."""
        self._leave_group()
        self._group, self._position, self._ending, self.seen, self.skips = group, 0, None, [], {}
        try:
            own = next((own for own in self.groups(group.file) if own.key == group.key), None)
            self._group, self._has_group, self._ending = own or group, bool(own), None if own else AbsentError()
        except BenchmarkError as error:
            self._ending = error

    def advance(self) -> Benchmark | None:
        """The group's next benchmark, or None after the last. Raises `BenchmarkError` if the group fails first."""
        self._current = None
        if not (self._ending and self._position == len(self.seen)):
            try:
                self._current = self._next()
            except BenchmarkError as error:
                self._ending, self._position = error, len(self.seen)
        if self._current:
            self.seen[self._position : self._position + 1] = [self._current.identity]
            self._position += 1
        elif self._ending and not isinstance(self._ending, AbsentError):
            raise self._ending
        return self._current

    def seek(self, wanted: Benchmark) -> Benchmark:
        """Stand at a benchmark that another process found, and give it as this side builds it."""
        if not self._group or (self._group.file, self._group.key) != (wanted.group.file, wanted.group.key):
            self.begin(wanted.group)
        if self._current and self._current.identity == wanted.identity and self.process.alive:
            return self._current
        if wanted.identity in self.seen[: self._position]:
            self._leave_group()
            self._position = self.seen.index(wanted.identity)
        while benchmark := self.advance():
            if benchmark.identity == wanted.identity:
                return benchmark
        if self.skips:
            raise SkippedError(next(iter(self.skips.values())))
        raise AbsentError

    def prepare(self, builds: Path) -> list[str]:
        """Make the current benchmark ready to be measured. Gives the UUIDs of the GPUs that it uses."""
        assert self._current
        if self._current.error:
            raise BenchmarkError(self._current.error)
        if self._current.value is not None:
            return []
        timeout = _COMPILE_TIMEOUT if self._current.compiles else 0
        uuids: list[str] = self.process.request("prepare", timeout=timeout, builds=str(builds))
        return uuids

    @property
    def ran_without_benchmark(self) -> bool:
        """Whether this side has the group, and that ended well and gave nothing."""
        return self._has_group and isinstance(self._ending, AbsentError) and not self.seen

    def finish(self) -> None:
        """Let the group run to its end. Raises `BenchmarkError` if it fails there, as a test's last assertions may."""
        while self._is_running and self.process.alive and self.advance():
            pass

    def status(self) -> Status:
        status: dict[str, Any] = {}
        if self._is_running and self.process.alive:
            with contextlib.suppress(BenchmarkError):
                status = self.process.request("status")
        self.facts |= status.get("facts", {})
        self.modules.update(status.get("modules", ()))
        self.path |= dict.fromkeys(status.get("path", ()))
        self.dependencies |= dict(status.get("dependencies") or ())
        return Status(status.get("own", {}), status.get("strays", {}), status.get("watch"))

    def _restart(self) -> None:
        self.process, self._files, self._is_running = self._start(), None, False
        self.process.send("open", **self._opening)

    def _next(self) -> Benchmark:
        self.files()
        if not self._is_running:
            for _ in range(self._position):
                self._step()
        return self._step()

    def _step(self) -> Benchmark:
        """Run the group on to its next benchmark. Raises `AbsentError` at its end."""
        assert self._group
        while True:
            was_running, self._is_running = self._is_running, False
            place: dict[str, Any] = {} if was_running else {"file": self._group.file, "key": self._group.key}
            if (description := self.process.request("advance" if was_running else "begin", **place)) is None:
                raise AbsentError
            self._is_running, self.process.pid = True, description["pid"]
            self.work = work_in(description.get("work") or {})
            if description.get("is_afterword"):
                continue
            if "skipped" not in description:
                return self.describe(self._group, description)
            what = Identity.of(self._group.name, description["params"], "time")
            self.skips[f"the rest of {what}" if description["after"] else str(what)] = description["skipped"]

    def _leave_group(self) -> None:
        self._current = None
        while self._is_running and self.process.alive:
            try:
                self._is_running = self.process.request("end") is not None  # A grid offers a failure of its clean-up.
            except BenchmarkError:
                break
        self._is_running = False
