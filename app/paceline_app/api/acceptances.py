"""Accepting what a pull request changes, and withdrawing that."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from paceline.change_text import describe_size
from paceline.comparison import Comparison
from paceline.policy import Pattern
from paceline.units import Better
from paceline.wire import Identity, Name, Sha
from paceline_app import actions
from paceline_app.actions.acceptances import row_id
from paceline_app.analysis import acceptances
from paceline_app.analysis.acceptances import AcceptanceReport
from paceline_app.api.comparisons import get_pull
from paceline_app.api.parameters import Page, PullNumber
from paceline_app.auth.access import Maintainer, Viewer
from paceline_app.service import ServiceDep

router = APIRouter(prefix="/pulls/{number}", tags=["comparisons"])

Reason = Annotated[Name, StringConstraints(strip_whitespace=True, min_length=1)]


class SeenRow(BaseModel):
    """A row as the comparison gave it. Its other fields may stay."""

    model_config = ConfigDict(allow_inf_nan=False)

    testbed: str
    suite: str
    name: str
    params: dict[str, str] = {}
    metric: str = "time"
    unit: str = "s"
    better: Better = "lower"
    change: float | None
    head: float | None


class AcceptRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    note: Reason = Field(description="Why the slowdown is intended.")
    pattern: Pattern = "*"
    head: Sha | None = Field(None, description="Refuse unless this is still the newest push.")
    rows: list[SeenRow] | None = Field(None, description="Take only these, and refuse if any has another size by now.")


class AcceptAnswer(Comparison):
    accepted: int = Field(description="How many rows this request accepted; 0 if they all were already.")


class WithdrawRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    pattern: Pattern = "*"


class WithdrawAnswer(BaseModel):
    withdrawn: int = Field(description="How many acceptances matched, and are gone.")


@router.post("/accept")
def accept_pull(access: Maintainer, service: ServiceDep, number: PullNumber, asked: AcceptRequest) -> AcceptAnswer:
    """Accept the present slowdowns, removals and edits. That holds until they grow, and carries to trunk."""
    seen = None if asked.rows is None else dict(map(_as_seen, asked.rows))
    count = actions.accept(
        service.database, access.project, number, asked.note, access.actor, asked.pattern, head=asked.head, seen=seen
    )
    return AcceptAnswer.model_construct(**dict(get_pull(access, service, number)), accepted=count)


def _as_seen(row: SeenRow) -> tuple[str, str]:
    identity = Identity.of(row.name, row.params, row.metric)
    return row_id(row.testbed, row.suite, identity), describe_size(row.change, row.head, row.unit, row.better)


@router.get("/acceptances")
def list_acceptances(access: Viewer, service: ServiceDep, number: PullNumber) -> Page[AcceptanceReport]:
    """Who accepted what, why and at which size, the oldest first. One may outlast its row, and cover it again."""
    with service.database.read() as connection:
        return Page(items=acceptances.of_pull(connection, access.project, number), next=None)


@router.post("/withdraw")
def withdraw(access: Maintainer, service: ServiceDep, number: PullNumber, asked: WithdrawRequest) -> WithdrawAnswer:
    """Take acceptances back, so that their rows count again. An event on trunk that they made expected is new again."""
    count = actions.withdraw(service.database, access.project, number, access.actor, asked.pattern)
    return WithdrawAnswer(withdrawn=count)
