"""Giving each of a run's results its slot.

Only a run outside pull requests establishes a series or revises one. Until then each unit, direction and exactness
that is proposed has a slot of its own, so that no pull request decides how another's results are read.
"""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, insert, update

from paceline.evidence import Series
from paceline.wire import Result
from paceline_app.errors import InvalidError
from paceline_app.store import catalog, joins, streams
from paceline_app.store.catalog import Catalog, Standing
from paceline_app.store.schema import series as series_table
from paceline_app.store.streams import Stream

_ROWS_AT_ONCE = 2000
_REVISE = update(series_table).where(
    series_table.c.stream_id == bindparam("stream"), series_table.c.slot == bindparam("of")
)


class Assignment:
    """The slots of a run's results, and what storing them changes. Needs the project's write lock."""

    def __init__(self, connection: Connection, stream: Stream, results: Sequence[Result], from_pull: bool) -> None:
        self._stream = stream
        self._earned = Standing.PROPOSED if from_pull else Standing.ESTABLISHED
        self.added: list[Result] = []
        self._revised: list[dict[str, Any]] = []
        self._joined: dict[int, int | None] = {}
        identities = [result.identity for result in results]
        known = catalog.with_identities(connection, stream, identities)
        self.slots = []
        for index, (identity, result) in enumerate(zip(identities, results, strict=True)):
            namesakes = known.columns_by_identity.get(identity, [])
            if namesakes and known.standings[namesakes[0]] == Standing.ESTABLISHED:
                self.slots.append(self._established(known, namesakes[0], result, index))
            else:
                self.slots.append(self._unsettled(known, namesakes, result))

    def save(self, connection: Connection) -> None:
        stream = self._stream
        for start in range(0, len(self.added), _ROWS_AT_ONCE):
            batch = enumerate(self.added[start : start + _ROWS_AT_ONCE], stream.slot_count + start)
            connection.execute(insert(series_table), [self._new_row(slot, result) for slot, result in batch])
        if self._revised:
            connection.execute(_REVISE, self._revised)
        if self._joined:
            joins.save(connection, stream.id, self._joined)
        if self.added or self._revised:
            streams.renew_catalog_version(connection, stream.id, added_slots=len(self.added))

    def _established(self, known: Catalog, column: int, result: Result, index: int) -> int:
        series, slot = known.series[column], known.slots[column]
        if result.error:
            return slot
        if result.unit != series.unit:
            raise InvalidError.at(
                f"results[{index}].unit",
                f"{series.identity} is stored in {series.unit!r}, not in {result.unit!r}; use another metric for it",
            )
        is_restated = result.better not in (None, series.better) or result.exact not in (None, series.exact)
        if is_restated and self._earned == Standing.ESTABLISHED:
            self._revise(slot, Series.of(result)._replace(better=result.better or series.better))
        return slot

    def _unsettled(self, known: Catalog, namesakes: list[int], result: Result) -> int:
        own = next((column for column in namesakes if known.series[column] == Series.of(result)), None)
        if own is None:
            slot = self._stream.slot_count + len(self.added)
            self.added.append(result)
        else:
            slot = known.slots[own]
            if self._standing(result) > known.standings[own]:
                self._revise(slot, known.series[own])
        if self._standing(result) == Standing.ESTABLISHED:
            for other in namesakes:
                fits = known.series[other].unit == result.unit or known.standings[other] == Standing.NEVER_MEASURED
                if fits and other != own and known.columns[other] == other:
                    self._joined[known.slots[other]] = slot
        return slot

    def _standing(self, result: Result) -> Standing:
        return Standing.NEVER_MEASURED if result.error else self._earned

    def _revise(self, slot: int, series: Series) -> None:
        values = {"better": series.better, "exact": series.exact, "standing": int(self._earned)}
        self._revised.append({"stream": self._stream.id, "of": slot, **values})

    def _new_row(self, slot: int, result: Result) -> dict[str, Any]:
        identity, unit, better, exact = Series.of(result)
        return {
            "stream_id": self._stream.id,
            "slot": slot,
            "code": catalog.code_of(identity),
            "name": result.name,
            "params": result.params,
            "metric": result.metric,
            "unit": unit,
            "better": better,
            "exact": exact,
            "standing": int(self._standing(result)),
        }
