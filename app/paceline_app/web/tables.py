"""What every table shares: its place in the address, its pages, and its CSV and JSON."""

import csv
import io
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Generic, Literal, TypeVar

from fastapi import Response
from pydantic import BaseModel, Field, model_validator
from pydantic_core import to_json, to_jsonable_python

from paceline_app.web.rendering import HEADERS

Item = TypeVar("Item")

ROWS = 100
MOST_EXPORTED = 10_000  # Of lists that grow without end, such as runs.
_FORMULA_STARTS = ("=", "+", "-", "@")


class FormFields(BaseModel):
    """What a form sends. A field that was left empty has its default."""

    @model_validator(mode="before")
    @classmethod
    def _without_empty(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in given.items() if value not in ("", [""])}


class TableQuery(FormFields):
    """The query of a page with a table."""

    page: Annotated[int, Field(ge=1, le=1_000_000)] = 1
    format: Literal["csv", "json"] | None = None

    def window(self, size: int = ROWS) -> tuple[int, int]:
        """The limit and offset to read with. The one row too many shows that there is another page."""
        return (MOST_EXPORTED, 0) if self.format else (size + 1, (self.page - 1) * size)


@dataclass(frozen=True)
class Paged(Generic[Item]):
    rows: Sequence[Item]
    number: int
    first: int  # Counted from 1.
    has_more: bool
    total: int | None = None


def page_of_all(rows: Sequence[Item], view: TableQuery, size: int = ROWS) -> Paged[Item]:
    number = min(view.page, max(1, math.ceil(len(rows) / size)))
    start = (number - 1) * size
    return Paged(rows[start : start + size], number, start + 1, start + size < len(rows), len(rows))


def page_of_window(rows: Sequence[Item], view: TableQuery, size: int = ROWS) -> Paged[Item]:
    """The page of rows that were read with `view.window(size)`."""
    return Paged(rows[:size], view.page, (view.page - 1) * size + 1, len(rows) > size)


def export(view: TableQuery, name: str, rows: Iterable[object]) -> Response:
    """Models, dataclasses or dictionaries, in the format that the view asks for."""
    if view.format == "json":
        return Response(to_json({"items": list(rows)}, inf_nan_mode="null"), 200, HEADERS, "application/json")
    records = to_jsonable_python(list(rows))
    columns = list(dict.fromkeys(column for record in records for column in record))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(record.get(column)) for column in columns] for record in records)
    headers = HEADERS | {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return Response(text.getvalue().encode("utf-8-sig"), 200, headers, "text/csv")  # Excel needs the mark for UTF-8.


def _cell(value: object) -> object:
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False) if value else ""
    if isinstance(value, str) and (value.lstrip().startswith(_FORMULA_STARTS) or value.startswith(("\t", "\r"))):
        return f"'{value}"  # A spreadsheet would run it as a formula.
    return value
