"""Pinned views: a trend page's choice of series and controls, as a project's settings keep it."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from paceline.wire import MAX_PULL_NUMBER, Identity, Label, Name, Params, Sha
from paceline_app.store.database import MAX_ID

MOST_SERIES = 24
MOST_VIEWS = 12

ViewId = Annotated[str, StringConstraints(pattern=r"^[0-9a-z]{1,32}$")]
Title = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100, pattern=r"^[^\x00-\x1f]*$")
]


class TrendControls(BaseModel):
    """How a trend is drawn."""

    branch: Label | None = Field(None, description="Default: trunk.")
    last: Annotated[int, Field(ge=2, le=MAX_ID)] | None = Field(None, description="Only so many of the newest commits.")
    axis: Literal["commit", "date"] = "commit"
    scale: Literal["linear", "log"] | None = Field(None, description="Default: log if values span a factor of ten.")
    relative: Sha | None = Field(None, description="Each series as a percentage of its value at this commit.")
    pull: Annotated[int, Field(ge=0, le=MAX_PULL_NUMBER)] | None = Field(None, description="Adds its runs.")

    def controls(self) -> "TrendControls":
        """Without the fields that a subclass adds."""
        return TrendControls(**{name: getattr(self, name) for name in TrendControls.model_fields})

    def trend_query(self, keys: list[str]) -> dict[str, object]:
        """That of the trend page which draws these series so."""
        return {"series": keys} | self.controls().model_dump(exclude_defaults=True)


class PinnedSeries(BaseModel):
    """A series by its names. Its key would not do, since a restore gives it another."""

    model_config = ConfigDict(extra="forbid")

    testbed: Label
    suite: Label
    name: Name
    params: Params = {}
    metric: Label = "time"

    @property
    def identity(self) -> Identity:
        return Identity.of(self.name, self.params, self.metric)


class PinnedView(TrendControls):
    model_config = ConfigDict(extra="forbid")

    id: ViewId
    title: Title
    series: list[PinnedSeries] = Field(min_length=1, max_length=MOST_SERIES)
