"""pytest suites: tests that call pytest-benchmark's `benchmark` fixture, or have pytest-codspeed's `benchmark` mark."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from paceline_worker.checkouts.workspace import Workspace
from paceline_worker.harnesses.python.definition import definition_hash
from paceline_worker.harnesses.python.harness import PythonHarness
from paceline_worker.harnesses.python.iterator import Benchmark, Group
from paceline_worker.measuring.harness import Suite, is_named_for_benchmarks, source_files
from paceline_worker.measuring.tally import MetricSpec

_MARK_OR_LOOKUP = rb"\bmark\.(codspeed_)?benchmark\b|getfixturevalue\(.benchmark.\)"
_WRAPPING_FIXTURE = re.compile(rb"fixture.*\n\s*(?:async +)?def +(\w+)\([^)]*\b(?:codspeed_)?benchmark\b")


class PytestHarness(PythonHarness):
    name = "pytest"
    precedence = 2
    benchmark_is = "a test that takes the `benchmark` fixture"
    collects_by_itself = True
    adapter = "pytest_suite"
    tool = "pytest"
    how_to_install = "install Paceline beside the project's own pytest and plugins"

    @classmethod
    def find_files(cls, path: Path) -> list[Path]:
        codes = {file: file.read_bytes() for file in source_files(path, ".py")}
        # A test may get at the fixture through one of the project's own.
        conftests = filter(Path.is_file, (folder / "conftest.py" for folder in path.parents))
        texts = [*codes.values(), *(file.read_bytes() for file in conftests)]
        wrappers = [name for code in texts for name in _WRAPPING_FIXTURE.findall(code)]
        fixtures = b"|".join([b"benchmark", b"codspeed_benchmark", *wrappers])
        is_benchmark = re.compile(rb"def +(test|bench)\w*\([^)]*\b(%b)\b|%b" % (fixtures, _MARK_OR_LOOKUP))
        return [file for file, code in codes.items() if is_benchmark.search(code) or _WRAPPING_FIXTURE.search(code)]

    @classmethod
    def sources(cls, suite: Suite) -> Iterable[Path]:
        """Also every conftest.py that the tests see, and any folder of tests within the suite."""
        folders = {folder for file in (*suite.files, suite.root / "_") for folder in file.parents}
        folders = {folder for folder in folders if folder.is_relative_to(suite.top)}
        within = [folder for folder in folders if suite.root in folder.parents and is_named_for_benchmarks(folder)]
        return [*super().sources(suite), *within, *(folder / "conftest.py" for folder in folders)]

    def options(self, workspace: Workspace) -> dict[str, Any]:
        """The arguments are those that the user would give, since pytest's ids depend on them through its rootdir."""
        declaration = self.suite.declaration
        path = os.path.relpath(workspace.locate(self.suite.path), workspace.locate(self.suite.cwd))
        is_left_to_pytest = path == "." and not declaration.path and (declaration.cwd or declaration.args)
        shows_output = ["--capture=no"] if self.context.plan.show_output else []
        return {
            "args": [*([] if is_left_to_pytest else [path]), *declaration.args, *shows_output],
            "moved": [str(workspace.folder), str(workspace.homes[-1])] if workspace.homes else None,
        }

    def holds_benchmarks(self, file: str) -> bool:
        return not self.suite.files or bool(self.paths_of(file))

    def describe(self, group: Group, description: Mapping[str, Any]) -> Benchmark:
        document = {"benchmarks": [{"fullname": group.key, "stats": {"data": [1]}}]}
        result = self.as_uploaded("pytest-benchmark", document)
        return Benchmark(
            result.identity,
            group,
            definition_hash(group.source) if group.source else None,
            MetricSpec.of(result),
            block_size=description.get("block_size"),
            blocks=description.get("blocks"),
        )


HARNESS = PytestHarness
