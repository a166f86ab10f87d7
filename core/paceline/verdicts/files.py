"""Comparing result files, with no service and so no history."""

from collections.abc import Mapping, Sequence

from paceline.comparison import Comparison
from paceline.evidence import Evidence, ResultLoader, RunMatrix, Series, definition_code, host_of
from paceline.facts import note_of_changes
from paceline.instrument_metrics import instruments_of, stress_threads_of
from paceline.policy import Policy
from paceline.verdicts.edits import edit_notes
from paceline.verdicts.judgement import judge
from paceline.verdicts.statements import statements_in
from paceline.wire import DEFAULT_TESTBED, Identity, Result, ResultFile


def compare_files(base: ResultFile, head: ResultFile, policy: Policy) -> Comparison:
    """The comparison of two files. Results of `head` that carry a `baseline` are judged as paired, without `base`."""
    series: list[Series] = []
    columns: dict[tuple[Identity, str | None], int] = {}

    def place(file: ResultFile) -> dict[int, Result]:
        placed = {}
        for result in file.results:
            # Numbers in two units cannot be compared, so each unit has its own column. An error has no unit.
            key = (result.identity, result.unit if result.identity in in_two_units else None)
            column = columns.setdefault(key, len(series))
            described = Series.of(result)
            if column == len(series):
                series.append(described)
            elif result.samples:
                series[column] = described._replace(better=result.better or series[column].better)
            placed[column] = result
        return placed

    base_units = {result.identity: result.unit for result in base.results if result.samples}
    in_two_units = {
        result.identity: (unit, result.unit)
        for result in head.results
        if result.samples and (unit := base_units.get(result.identity, result.unit)) != result.unit
    }
    base_results, head_results = place(base), place(head)
    paired = {column: [result] for column, result in head_results.items() if result.baseline}
    unpaired = {column: result for column, result in head_results.items() if not result.baseline}

    base_name = base.commit.sha if base.commit else "base"
    head_name = head.commit.sha if head.commit else "head"
    testbed = head.testbed or base.testbed
    nothing = RunMatrix.blank([], [], len(series))
    evidence = Evidence(
        testbed=testbed.name if testbed else DEFAULT_TESTBED,
        suite=head.suite,
        series=series,
        history=nothing,
        base=_matrix(base, base_name, base_results, len(series)),
        head=_matrix(head, head_name, unpaired, len(series)),
        later=nothing,
        base_results=_loader(base_results),
        head_results=_loader(unpaired),
        paired=paired,
        head_is_complete=not head.partial,
        base_statements={column: statements_in([result]) for column, result in base_results.items()},
        head_statements={column: statements_in([result]) for column, result in unpaired.items()},
    )
    judgement = judge([evidence], policy)
    unit_notes = [
        f"{identity} is in {before or 'no unit'} at the base and in {after or 'no unit'} here, so it is not compared."
        for identity, (before, after) in in_two_units.items()
    ]
    notes = [*judgement.notes, *unit_notes]
    if unpaired and base.testbed and head.testbed:
        notes += note_of_changes([[base.testbed.facts]], [head.testbed.facts])
    return Comparison.of(base_name, head_name, judgement.rows, notes=notes, doubts=judgement.doubts)


def compare_paired(base: str, head: str, files: Sequence[ResultFile], policy: Policy) -> Comparison:
    """The comparison of suites whose two sides were measured in turn. A shard gets its part of the false alarms."""
    judgement = judge([_paired_evidence(file) for file in files], policy)
    unrun = [
        f"{result.identity} did not run at the base: {result.baseline.error.splitlines()[-1]}"
        for file in files
        for result in file.results
        if result.samples and result.baseline and result.baseline.error
    ]
    notes = [*edit_notes(file.edits for file in files), *judgement.notes, *unrun[:10]]
    if unsettled := [row.identity for row in judgement.rows if row.verdict == "suspect" or row.doubt == "unsettled"]:
        notes.append("To settle what is left, give a larger --budget, or select it with -k.")
    if instruments_of(unsettled) or stress_threads_of(unsettled):
        notes.append("Instruments take more pairs only with --min-pairs.")
    return Comparison.of(base, head, judgement.rows, notes=notes, doubts=judgement.doubts)


def _paired_evidence(file: ResultFile) -> Evidence:
    nothing = RunMatrix.blank([], [], len(file.results))
    return Evidence(
        testbed=file.testbed.name if file.testbed else DEFAULT_TESTBED,
        suite=file.suite,
        series=[Series.of(one) for one in file.results],
        history=nothing,
        base=nothing,
        head=nothing,
        later=nothing,
        base_results=lambda _: {},
        head_results=lambda _: {},
        paired={column: [result] for column, result in enumerate(file.results)},
        reported_share=1 / file.shard.count if file.shard else 1,
    )


def _matrix(file: ResultFile, commit: str, results: Mapping[int, Result], columns: int) -> RunMatrix:
    matrix = RunMatrix.blank([commit], [host_of(file.testbed.facts if file.testbed else {})], columns)
    for column, result in results.items():
        if (value := result.value) is None:
            matrix.failed[0, column] = True
        else:
            matrix.values[0, column] = value
        matrix.definitions[0, column] = definition_code(result.definition)
    return matrix


def _loader(results: Mapping[int, Result]) -> ResultLoader:
    def load(columns: Sequence[int]) -> dict[int, list[Result]]:
        return {column: [results[column]] for column in columns if column in results}

    return load
