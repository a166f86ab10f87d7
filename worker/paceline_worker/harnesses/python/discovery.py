"""The first round of a Python suite: going through its files to find the benchmarks, and measuring each on the way."""

import random
from collections.abc import Callable, Iterator, Sequence

from paceline.errors import PacelineError
from paceline_worker.harnesses.python.iterator import Benchmark, Group, SuiteIterator
from paceline_worker.harnesses.python.process import BenchmarkError, SkippedError
from paceline_worker.measuring.harness import Harness
from paceline_worker.measuring.selection import Selection
from paceline_worker.measuring.tally import BASE, HEAD

_Errors = list[BenchmarkError | None]  # One for each side.


class Discovery:
    """The head says what the suite has. What it fails to get to fails there, under the names that the base gives."""

    def __init__(
        self,
        harness: Harness,
        sides: Sequence[SuiteIterator],
        selection: Selection,
        found: Callable[[Benchmark], None],
        holds_benchmarks: Callable[[str], bool],
        restore_base: Callable[[str | None], Iterator[None]],
    ) -> None:
        """`found` is called with each benchmark, while the side that gave it stands there.

        `restore_base` gives the base its own version of a file and then of the whole suite, and yields at each change.
        """
        self._restore_base = restore_base
        self._harness, self._tally, self._note = harness, harness.tally, harness.context.observer.note
        self._sides, self._selection, self._found, self._holds_benchmarks = sides, selection, found, holds_benchmarks

    def run(self) -> None:
        self._spare_base(None)
        for file in self._files():
            self._spare_base(file)
            self._go_through_file(file)

    def _spare_base(self, file: str | None) -> None:
        """The head's file may import what the base lacks. That must not keep its older benchmarks from comparison."""
        if len(self._sides) == 1 or _can_import(self._sides[BASE], file) or not _can_import(self._sides[HEAD], file):
            return
        is_restored = False
        for _ in self._restore_base(file):
            is_restored = True
            self._sides[BASE].reload()
            if _can_import(self._sides[BASE], file):
                break
        if is_restored:
            self._note(
                f"The base cannot import the head's {file or 'suite'}, so it is measured with its own. Edited "
                "benchmarks are not compared, but an edited fixture or helper may look like a change in the code."
            )

    def _files(self) -> list[str]:
        errors: _Errors = [None] * len(self._sides)
        for side in reversed(range(len(self._sides))):
            try:
                return self._sides[side].files()
            except BenchmarkError as error:
                errors[side] = error
        name = self._harness.suite.name
        if isinstance(errors[HEAD], SkippedError):
            self._tally.skip(name, str(errors[HEAD]))
        elif not self._record_broken(name, errors):
            raise PacelineError(f"{name} cannot be opened: {self._harness.publishable(HEAD, str(errors[HEAD]))}")
        return []

    def _go_through_file(self, file: str) -> None:
        groups: list[list[Group]] = [[] for _ in self._sides]
        errors: _Errors = [None] * len(self._sides)
        for side in random.sample(range(len(groups)), len(groups)):
            try:
                groups[side] = self._sides[side].groups(file)
            except BenchmarkError as error:
                errors[side] = error
        is_skipped = isinstance(errors[HEAD], SkippedError)
        if errors[HEAD] and not groups[BASE] and not self._holds_benchmarks(file):
            if not is_skipped:
                self._note(f"{file} cannot be imported, and is taken to hold no benchmark")
        elif is_skipped:
            self._tally.skip(file, str(errors[HEAD]))
        elif errors[HEAD] and not groups[BASE]:
            self._record_broken(file, errors)
        else:
            for group in groups[BASE if errors[HEAD] else HEAD]:
                if group.listed:
                    self._found(self._sides[HEAD].describe(group, group.listed))
                else:
                    self._go_through_group(group)

    def _go_through_group(self, group: Group) -> None:
        head, selection = self._sides[HEAD], self._selection
        found_before, matching_before = len(selection.found), len(selection.matching)
        errors: _Errors = [None] * len(self._sides)
        errors[HEAD] = self._run(head, group, only_new=False)
        for what, reason in head.skips.items():
            self._tally.skip(what, reason)
        if not errors[HEAD]:
            if len(selection.found) == found_before and not head.skips:
                self._note(f"{group.name} in {group.file} gave no benchmark, and was skipped")
            return
        found_at_head = len(selection.found)
        if len(self._sides) > 1:
            errors[BASE] = self._run(self._sides[BASE], group, only_new=True)
        if len(selection.found) == found_at_head:
            name = head.describe(group, {"params": {}}).identity.name
            self._record_broken(name, errors, group.name, len(selection.matching) > matching_before)

    def _run(self, side: SuiteIterator, group: Group, only_new: bool) -> BenchmarkError | None:
        """Run a group on one side, to see what it gives. Returns the error that ends it, if any does."""
        side.begin(group)
        try:
            while benchmark := side.advance():
                if not (only_new and benchmark.identity in self._selection.found):
                    self._found(benchmark)
        except BenchmarkError as error:
            return error
        return None

    def _record_broken(self, name: str, errors: _Errors, function: str = "", gave_matches: bool = False) -> bool:
        texts = [self._harness.publishable(side, str(error)) if error else "" for side, error in enumerate(errors)]
        if admitted := self._selection.admits_broken(name, function, gave_matches):
            self._tally.add_broken(name, texts)
        else:
            self._note(f"{name} failed, so not all its benchmarks were seen: {texts[HEAD].splitlines()[-1]}")
        return admitted


def _can_import(side: SuiteIterator, file: str | None) -> bool:
    try:
        if file:
            side.groups(file)
        else:
            side.files()
    except BenchmarkError:
        return False
    return True
