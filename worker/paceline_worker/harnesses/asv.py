"""airspeed velocity's suites. They run in the user's interpreter: the environments of asv.conf.json are not made."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from paceline_worker.checkouts.workspace import Workspace
from paceline_worker.harnesses.python.harness import PythonHarness
from paceline_worker.harnesses.python.iterator import Benchmark, Group
from paceline_worker.measuring.harness import Suite, source_files
from paceline_worker.measuring.tally import MetricSpec

_CONFIGURATIONS = ("asv.conf.json", "asv.conf.jsonc")
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_BENCHMARK_DIR = re.compile(r'"benchmark_dir"\s*:\s*"([^"]*)"')
_NEAREST_FOLDERS = 5  # In which to look for the configuration, upwards from a path.


class AsvHarness(PythonHarness):
    name = "asv"
    precedence = 1
    takes_args = False
    benchmark_is = "a benchmark of an asv.conf.json"
    collects_by_itself = True
    adapter = "asv_suite"
    tool = "asv_runner"
    how_to_install = "install asv there, or Paceline's `asv` extra"

    @classmethod
    def suite_path(cls, path: Path) -> Path:
        """A configuration, or the folder that has one, stands for its benchmark folder."""
        own = [path] if path.name in _CONFIGURATIONS else [path / name for name in _CONFIGURATIONS]
        return next((_benchmark_dir(file) for file in own if file.is_file()), path)

    @classmethod
    def find_files(cls, path: Path) -> list[Path]:
        path = cls.suite_path(path)
        return list(source_files(path, ".py")) if _package_of(path) else []

    @classmethod
    def sources(cls, suite: Suite) -> Iterable[Path]:
        return [_package_of(suite.path) or suite.root]

    def options(self, workspace: Workspace) -> dict[str, Any]:
        package = _package_of(self.suite.path) or self.suite.root
        side = [own is workspace for own in self.workspaces].index(True)
        modules = [file.relative_to(package) for file in source_files(self.suite.path, ".py")]
        return {
            "root": str(workspace.locate(package)),
            "files": [module.as_posix() for module in modules if _is_importable(module, package)],
            "scratch": str(self.context.scratch / f"asv-{id(self):x}-{side}"),
        }

    def describe(self, group: Group, description: Mapping[str, Any]) -> Benchmark:
        name, value = description["name"], description.get("value")
        entry = {"result": [1], "params": [[one] for one in description["values"]]}
        document = {"results": {name: entry}, "benchmark_version": {name: description["version"]}}
        result = self.as_uploaded("asv", document, asv_benchmarks={name: dict(description)})
        [factor] = result.samples or [1]  # From the benchmark's own unit to the stored one.
        return Benchmark(
            result.identity,
            group,
            result.definition,
            MetricSpec.of(result),
            value=None if value is None else value * factor,
            block_size=description.get("block_size"),
        )


def _is_importable(module: Path, package: Path) -> bool:
    """Whether asv would import it. A script in a plain folder must not be run."""
    return all((package / folder / "__init__.py").is_file() for folder in module.parents[:-1])


def _benchmark_dir(configuration: Path) -> Path:
    """asv allows comments in its JSON, and the file that it generates has this key in one."""
    text = _STRING_OR_COMMENT.sub(lambda match: match[1] or "", configuration.read_text("utf-8", "replace"))
    setting = _BENCHMARK_DIR.search(text)
    return (configuration.parent / (setting[1] if setting else "benchmarks")).resolve()


def _package_of(path: Path) -> Path | None:
    """The benchmark folder that is or holds `path`, by a configuration above it."""
    files = (folder / name for folder in [path, *path.parents][:_NEAREST_FOLDERS] for name in _CONFIGURATIONS)
    packages = map(_benchmark_dir, filter(Path.is_file, files))
    return next((package for package in packages if path.is_relative_to(package)), None)


HARNESS = AsvHarness
