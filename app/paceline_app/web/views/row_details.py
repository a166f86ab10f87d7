"""What lies behind one row of a comparison."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from paceline.comparison import Row
from paceline.wire import Result, Sampled
from paceline_app.analysis.series import split_key
from paceline_app.analysis.sources import Sources
from paceline_app.errors import NotFoundError
from paceline_app.store import results, trunk
from paceline_app.store.database import Connection
from paceline_app.store.runs import StoredRun
from paceline_app.web.urls import Urls
from paceline_app.web.views import profiles
from paceline_app.web.views.comparison import ComparisonView
from paceline_report import attachments
from paceline_report.row_detail import RowDetail

_TRUNK_COMMITS = 30


def of_row(connection: Connection, compared: ComparisonView, key: str, url: Urls) -> RowDetail:
    row, sources, column = _find(compared, key)
    history = trunk.rounds(sources.base.history[-_TRUNK_COMMITS:])
    on_trunk = results.matrix(connection, sources.catalog, history, [column]).values[:, 0]
    of_base = _results_by_run(connection, sources, sources.base.runs, column)
    of_head = _results_by_run(connection, sources, sources.head_runs, column)
    base: list[Sampled] = [result for _, result in of_base]
    if row.paired:  # Show the evidence that the verdict rests on.
        of_head = [(run, result) for run, result in of_head if result.baseline and sources.is_paired(run)]
        of_base, base = [], [result.baseline for _, result in of_head if result.baseline]
    head = [result for _, result in of_head]
    baselines = [result.baseline for result in head if result.baseline]
    return RowDetail(
        row=row,
        sha=compared.commit_of_causes(row),
        trunk=on_trunk[~np.isnan(on_trunk)].tolist(),
        base=[sample for each in base for sample in each.samples or ()],
        head=[sample for each in head for sample in each.samples or ()],
        attached=attachments.compare(row, _newest_attachments([*base, *baselines]), _newest_attachments(head)),
        profile=profiles.of_row(url, row, key, of_base, of_head),
        run_ids={"base": [run.id for run, _ in of_base], "head": [run.id for run, _ in of_head]},
    )


def _results_by_run(
    connection: Connection, sources: Sources, side: Sequence[StoredRun], column: int
) -> list[tuple[StoredRun, Result]]:
    found = []
    for run in side:
        by_column = results.load(connection, sources.catalog, [run], [column], with_attachments=True)
        found += [(run, result) for result in by_column.get(column, ())]
    return found


def _find(compared: ComparisonView, key: str) -> tuple[Row, Sources, int]:
    stream_id, slot = split_key(key)
    for stream_key, sources in compared.sources.items():
        if sources.stream.id == stream_id and (column := sources.catalog.column_at(slot)) is not None:
            name = sources.catalog.series[column].identity.name
            for row in compared.comparison.rows:
                if (
                    row.name == name
                    and (row.testbed, row.suite) == stream_key
                    and compared.locate(row).column == column
                ):
                    return row, sources, column
    raise NotFoundError(f"the comparison has no row {key}")


def _newest_attachments(side: Sequence[Sampled]) -> dict[str, Any]:
    return {kind: document for each in side for kind, document in (each.attachments or {}).items()}
