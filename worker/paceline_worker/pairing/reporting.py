"""From paired results to a comparison."""

from collections.abc import Sequence

from paceline.comparison import Comparison
from paceline.evidence import Evidence, RunMatrix, Series
from paceline.policy import Policy
from paceline.verdicts import judge
from paceline.wire import DEFAULT_TESTBED, ResultFile


def compare_sides(base: str, head: str, files: Sequence[ResultFile], policy: Policy) -> Comparison:
    judgement = judge([_evidence(file) for file in files], policy)
    unrun = [
        f"{result.identity} did not run at the base: {result.baseline.error.splitlines()[-1]}"
        for file in files
        for result in file.results
        if result.samples and result.baseline and result.baseline.error
    ]
    notes = [*judgement.notes, *unrun[:10]]
    if any(row.verdict == "suspect" for row in judgement.rows):
        notes.append("To settle the suspects, give a larger --budget, or select them with -k.")
    if any(row.verdict == "suspect" and row.metric != "time" for row in judgement.rows):
        notes.append("Instruments take more pairs only with --min-pairs.")
    return Comparison.of(base, head, judgement.rows, notes=notes)


def _evidence(file: ResultFile) -> Evidence:
    nothing = RunMatrix.blank([], [], len(file.results))
    return Evidence(
        testbed=file.testbed.name if file.testbed else DEFAULT_TESTBED,
        suite=file.suite,
        series=[Series(one.identity, one.unit, one.direction, one.counts_exactly) for one in file.results],
        history=nothing,
        base=nothing,
        head=nothing,
        later=nothing,
        base_results=lambda _: {},
        head_results=lambda _: {},
        paired={column: [result] for column, result in enumerate(file.results)},
    )
