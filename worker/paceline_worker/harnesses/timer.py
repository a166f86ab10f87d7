"""Suites of `bench_*` functions that give `torch.utils.benchmark` Timers."""

import re
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from paceline.errors import PacelineError
from paceline.formats.collector import renamed
from paceline.wire import Identity
from paceline_worker.checkouts.workspace import Workspace
from paceline_worker.harnesses.python.definition import definition_hash
from paceline_worker.harnesses.python.harness import PythonHarness
from paceline_worker.harnesses.python.iterator import Benchmark, Group
from paceline_worker.measuring.harness import Round, source_files
from paceline_worker.measuring.plan import Instruments, Plan, Stress
from paceline_worker.measuring.selection import Selection
from paceline_worker.measuring.tally import BASE, MetricSpec, Tally

# A `bench_*` function that takes the `benchmark` fixture is pytest's.
_DEFINES_BENCHMARK = re.compile(
    rb"^(?:\xef\xbb\xbf)?(?:[ \t]*(?:async +)?def +bench_(?!\w*\([^)]*\bbenchmark\b)|bench_\w* *=)", re.MULTILINE
)


class TimerHarness(PythonHarness):
    name = "timer"
    precedence = 3
    takes_args = False
    benchmark_is = "a bench_* function"
    adapter = "timer_suite"
    tool = "torch"
    how_to_install = "install your own build of it there, or Paceline's `torch` extra"

    @classmethod
    def find_files(cls, path: Path) -> list[Path]:
        return [file for file in source_files(path, ".py") if _DEFINES_BENCHMARK.search(file.read_bytes())]

    def options(self, workspace: Workspace) -> dict[str, Any]:
        files = [file.relative_to(self.suite.root).as_posix() for file in self.suite.files]
        root = workspace.locate(self.suite.root)
        return {"root": str(root), "files": files, "pinned_paths": len(workspace.import_path)}

    def cwd(self, workspace: Workspace) -> Path:
        """Where the user stands, unless the suite declares otherwise."""
        if self.suite.declaration.cwd:
            return super().cwd(workspace)
        return (workspace.folder or self.suite.top) / self.context.setup.cwd

    def discover(self, selection: Selection, round_: Round) -> None:
        super().discover(selection, round_)
        began = time.monotonic()
        if any(map(self._is_moved_metric, self.tally.repeatable())):
            self._read_base_floors()
        self.seconds_spent_once += time.monotonic() - began

    def _is_moved_metric(self, identity: Identity) -> bool:
        result = self.tally.result(identity)
        return identity.metric != "time" and bool(result.baseline and result.baseline.samples != result.samples)

    def _read_base_floors(self) -> None:
        """Both sides run the head's suite, which must not set its own bar. So the base's own is asked."""
        if not (base := self.workspaces[BASE].without_overlay(self.context.scratch / f"own-{id(self):x}")):
            return
        root = base.locate(self.suite.root)
        files = [self.suite.root / file.relative_to(root) for file in self.find_files(base.locate(self.suite.path))]
        own = TimerHarness(replace(self.suite, files=tuple(files)), [base], Tally(1), self.context)
        try:
            own.discover(Selection(Plan(), only_listing=True), Round(0))
        except PacelineError as error:
            self.context.observer.note(f"Not all of the base's own floors could be read: {error}")
        self.tally.base_floors = {identity: one.metric.floor for identity, one in own._benchmarks.items()}

    def describe(self, group: Group, description: Mapping[str, Any]) -> Benchmark:
        label = description.get("label") or group.name.removeprefix("bench_") or group.name
        name = renamed(label, self.suite.declaration.read_options)
        own, stress = description.get("figure"), description.get("stress")
        floor = description.get("floor")
        metric = MetricSpec(own["metric"], own["unit"], own["better"], own["exact"], floor) if own else MetricSpec()
        return Benchmark(
            Identity.of(name, description["params"], metric.name),
            group,
            definition_hash(group.source, *description.get("code", ())),
            metric,
            Instruments(frozenset(description.get("instruments", ())), Stress(**stress) if stress else None),
            value=own["value"] if own else None,
            error=description.get("error"),
            threads=max(1, description.get("threads", 1)),
            compiles=description.get("compiles", False),
        )


HARNESS = TimerHarness
