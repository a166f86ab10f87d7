"""Parameters that many routes share, and paging."""

from collections.abc import Callable, Sequence
from typing import Annotated, Generic, TypeVar

from fastapi import Path, Query
from pydantic import BaseModel, Field, StringConstraints

from paceline.wire import MAX_PULL_NUMBER, Name, Text
from paceline_app.store.database import MAX_ID

Item = TypeVar("Item")

Id = Annotated[int, Path(ge=0, le=MAX_ID)]
PullNumber = Annotated[int, Path(ge=0, le=MAX_PULL_NUMBER)]
Filter = Annotated[Name | None, Query()]
NonBlank = Annotated[Text, StringConstraints(strip_whitespace=True, min_length=1)]
Limit = Annotated[int, Query(ge=1, le=10_000)]
PageCursor = Annotated[int | None, Query(ge=0, le=MAX_ID, description="The `next` of the page before.")]


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="The cursor of the next page; null on the last.")


def page_of(found: Sequence[Item], limit: int, cursor_of: Callable[[Item], object]) -> Page[Item]:
    """The first `limit` items as a page. `found` has one more if there is another page."""
    return Page(items=list(found[:limit]), next=str(cursor_of(found[limit - 1])) if len(found) > limit else None)


def page_at(found: Sequence[Item], offset: int, limit: int) -> Page[Item]:
    """As `page_of`, where the cursor counts the items before the page. `found` begins at `offset`."""
    return page_of(found, limit, lambda _: offset + limit)
