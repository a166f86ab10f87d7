"""A project's settings as the text of a form, and back."""

from typing import Any, Self

from paceline_app.errors import InvalidError
from paceline_app.store.projects import ProjectSettings
from paceline_app.web.tables import FormFields


class SettingsForm(FormFields):
    """Text as it was typed, so that a form which is refused can be shown again. Lists have an entry a line."""

    public: bool = False
    trunk: str = ""
    release_branches: str = ""
    repository_url: str = ""
    floor: str = ""
    floors: str = ""
    ignore: str = ""
    gate_verdicts: list[str] = []  # noqa: RUF012
    gate_patterns: str = ""
    required: str = ""

    @classmethod
    def of(cls, settings: ProjectSettings) -> Self:
        policy = settings.policy
        return cls(
            public=settings.public,
            trunk=settings.trunk,
            release_branches="\n".join(settings.release_branches),
            repository_url=settings.repository_url or "",
            floor=f"{policy.floor * 100:g}",
            floors="\n".join(f"{rule.floor * 100:g}% {rule.pattern}" for rule in policy.floors),
            ignore="\n".join(policy.ignore),
            gate_verdicts=list(policy.gate.verdicts),
            gate_patterns="\n".join(policy.gate.patterns),
            required="\n".join(
                f"{need.testbed}, {need.suite}" if need.suite else need.testbed for need in policy.required
            ),
        )

    def patch(self) -> dict[str, Any]:
        """The form as a merge patch for `actions.change_settings`."""
        floors = [line.partition(" ") for line in _lines(self.floors)]
        required = [line.partition(",") for line in _lines(self.required)]
        policy = {
            "floor": _fraction(self.floor, "floor") if self.floor else None,
            "floors": [{"floor": _fraction(size, "floors"), "pattern": rest.lstrip("% ")} for size, _, rest in floors],
            "ignore": _lines(self.ignore),
            "gate": {"verdicts": self.gate_verdicts, "patterns": _lines(self.gate_patterns) or None},
            "required": [
                {"testbed": testbed.strip(), "suite": suite.strip() or None} for testbed, _, suite in required
            ],
        }
        return {
            "public": self.public,
            "trunk": self.trunk.strip() or None,
            "release_branches": _lines(self.release_branches),
            "repository_url": self.repository_url.strip() or None,
            "policy": policy,
        }


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def _fraction(percent: str, field: str) -> float:
    try:
        return round(float(percent.strip(" %")) / 100, 12)
    except ValueError:
        raise InvalidError.at(field, f"{percent!r} is not a percentage, such as 2.5") from None
