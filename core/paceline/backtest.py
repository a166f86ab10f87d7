"""One step of a backtest, as the service sends it to the command line."""

from pydantic import BaseModel, Field

from paceline.comparison import Row, Status, Verdict


class Replay(BaseModel):
    """A trunk commit, judged as a pull request with only what was known before it."""

    commit: str
    title: str | None
    status: Status
    counts: dict[Verdict, int]
    lasted: bool = Field(description="Whether, with hindsight, trunk took a lasting step in a series that it flagged.")
    rows: list[Row] = Field(description="Given only for the newest commit.")
