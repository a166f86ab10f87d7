"""What an opened row shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from paceline.comparison import Row
from paceline_report.attachments import AttachmentDiff
from paceline_report.profiles import ProfileView


@dataclass(frozen=True, kw_only=True)
class RowDetail:
    row: Row
    sha: str | None  # The commit whose lines the causes name.
    trunk: Sequence[float] = ()  # One value for each recent run up to the base.
    base: Sequence[float]  # Samples.
    head: Sequence[float]
    attached: AttachmentDiff
    profile: ProfileView | None
    run_ids: Mapping[str, Sequence[int]] = field(default_factory=dict)  # By side, where a service holds them.

    @property
    def by_side(self) -> dict[str, Sequence[float]]:
        return {"trunk": self.trunk, "base": self.base, "head": self.head}
