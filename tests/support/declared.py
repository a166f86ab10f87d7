"""Repositories with a declared suite, measured in this process as `run` and `ab` measure them."""

import contextlib
import shutil
import subprocess
import textwrap
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from paceline import formats
from paceline.verdicts.files import compare_paired
from paceline_worker.checkouts.cache import Cache
from paceline_worker.checkouts.sides import Side, revision_side
from paceline_worker.checkouts.workspace import Setup
from paceline_worker.declaration import Declaration
from paceline_worker.harnesses.suites import SuiteFinder
from paceline_worker.measuring.plan import Plan
from paceline_worker.measuring.rounds import measure
from tests.support.git import ScratchRepository
from tests.support.projects.tools import CRATES

_INCLUDE = "echo '#include <benchmark/benchmark.h>' | c++ -M -xc++ -"
NEEDS_GO = pytest.mark.skipif(not shutil.which("go"), reason="Go is not installed")
NEEDS_GOOGLE_BENCHMARK = pytest.mark.skipif(
    bool(subprocess.run(_INCLUDE, shell=True, capture_output=True).returncode),
    reason="Google Benchmark is not installed",
)
NEEDS_CRITERION = pytest.mark.skipif(
    not (shutil.which("cargo") and any(Path(CRATES).glob("criterion-0*"))), reason="Criterion is not installed"
)


def by_label(results):
    return {str(result.identity): result for result in results}


def series_of(results):
    """What makes results one series, and whether each failed."""
    return {(one.identity, one.unit, one.direction, one.counts_exactly, bool(one.error)) for one in results}


@dataclass
class Measured:
    """Observes a measurement, and then holds it."""

    files: list = field(default_factory=list)
    notes: list = field(default_factory=list)
    printed: bytes = b""

    def measuring(self, identity, round_, done, total):
        pass

    def note(self, text):
        self.notes.append(text)

    def output(self, printed):
        self.printed += printed

    @property
    def results(self):
        return by_label(result for file in self.files for result in file.results)

    @property
    def verdicts(self):
        rows = compare_paired("base", "head", self.files, Plan().policy).rows
        return {str(row.identity): row.verdict for row in rows}


class DeclaredProject:
    def __init__(self, folder: Path, **declaration):
        self.repository = ScratchRepository.create(folder / "project")
        self.folder, self.declaration = self.repository.folder, declaration
        self._setup = Setup(cache=Cache(folder / "cache"))

    def commit(self, files):
        return self.repository.commit("Change", {name: textwrap.dedent(text) for name, text in files.items()})

    def suite(self, top=None, **declared):
        finder = SuiteFinder({"own": Declaration(**self.declaration | declared)})
        return finder.find("own", [top or self.folder], Path(), print)

    def run(self, declared=None, **plan):
        plan = {"rounds": 1, "min_samples": 1, "seconds_each": 0} | plan
        return self._measure([Side(self.folder, in_place=True)], declared, plan)

    def ab(self, base="HEAD~", head="HEAD", declared=None, **plan):
        with contextlib.ExitStack() as stack:
            sides = [stack.enter_context(revision_side(self.folder, name, print)) for name in (base, head)]
            return self._measure(sides, declared, {"most_pairs": 4, "budget": 600, "explains": False} | plan)

    def uploaded(self, line, **declared):
        """The results that an upload makes of what the tool itself prints."""
        printed = subprocess.run(line, shell=True, cwd=self.folder, capture_output=True).stdout
        return formats.read(printed, line, self.suite(**declared).declaration.read_options).file.results

    def untracked(self):
        return self.repository.git("status", "--porcelain", "--ignored").splitlines()

    def _measure(self, sides, declared, plan):
        measured, suite = Measured(), self.suite(sides[-1].folder, **declared or {})
        measured.files = measure([suite], sides, Plan(**plan), self._setup, measured).files
        return measured
