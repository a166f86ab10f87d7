"""Suites of `bench_*` functions that give `torch.utils.benchmark` Timers."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from paceline.formats.collector import renamed
from paceline.wire import Identity
from paceline_worker.checkouts.workspace import Workspace
from paceline_worker.harnesses.python.definition import definition_hash
from paceline_worker.harnesses.python.harness import PythonHarness
from paceline_worker.harnesses.python.iterator import Benchmark, Group
from paceline_worker.measuring.harness import source_files
from paceline_worker.measuring.plan import Instruments, Stress
from paceline_worker.measuring.tally import MetricSpec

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

    def describe(self, group: Group, description: Mapping[str, Any]) -> Benchmark:
        label = description.get("label") or group.name.removeprefix("bench_") or group.name
        name = renamed(label, self.suite.declaration.read_options)
        own, stress = description.get("figure"), description.get("stress")
        metric = MetricSpec(own["metric"], own["unit"], own["better"], own["exact"]) if own else MetricSpec()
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
