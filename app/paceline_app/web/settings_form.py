"""A project's settings as the text of a form, and back."""

from typing import Any, Self

from pydantic import TypeAdapter, ValidationError

from paceline_app.errors import InvalidError
from paceline_app.store.projects import ProjectSettings
from paceline_app.web.tables import FormFields

_LISTS = ("release_branches", "floors", "ignore", "gate_patterns", "required")


class SettingsForm(FormFields):
    """Text as it was typed, so that a form which is refused can be shown again. Lists have an entry a line."""

    public: bool = False
    trunk: str = ""
    release_branches: str = ""
    repository_url: str = ""
    floor: str = ""
    resolution: str = ""
    floors: str = ""
    ignore: str = ""
    gate_verdicts: list[str] = []  # noqa: RUF012
    gate_patterns: str = ""
    required: str = ""
    shown: str = ""  # The other fields as JSON, as the page first had them.

    @classmethod
    def of(cls, settings: ProjectSettings) -> Self:
        policy = settings.policy
        form = cls(
            public=settings.public,
            trunk=settings.trunk,
            release_branches="\n".join(settings.release_branches),
            repository_url=settings.repository_url or "",
            floor=f"{policy.floor * 100:g}",
            resolution=f"{policy.resolution * 100:g}",
            floors="\n".join(f"{rule.floor * 100:g}% {rule.pattern}" for rule in policy.floors),
            ignore="\n".join(policy.ignore),
            gate_verdicts=list(policy.gate.verdicts),
            gate_patterns="\n".join(policy.gate.patterns),
            required="\n".join(
                f"{need.testbed}, {need.suite}" if need.suite else need.testbed for need in policy.required
            ),
        )
        return form.model_copy(update={"shown": form.model_dump_json(exclude={"shown"})})

    def rebased(self, settings: ProjectSettings) -> Self:
        """The edits that were made in this form, applied to `settings`. Others' edits since it was shown stay."""
        if not self.shown:
            return self
        try:
            shown = self.model_validate(TypeAdapter(dict[str, Any]).validate_json(self.shown))
        except ValidationError:
            raise InvalidError.at("shown", "the form is damaged; load the page again") from None
        present = self.of(settings)
        return present.model_copy(
            update={
                name: _merged(before, getattr(self, name), getattr(present, name), name in _LISTS)
                for name, before in shown
            }
        )

    def patch(self) -> dict[str, Any]:
        """The form as a merge patch for `actions.change_settings`."""
        floors = [line.partition(" ") for line in _lines(self.floors)]
        required = [line.partition(",") for line in _lines(self.required)]
        policy = {
            "floor": _fraction(self.floor, "floor") if self.floor else None,
            "resolution": _fraction(self.resolution, "resolution") if self.resolution else None,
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


def _merged(shown: Any, sent: Any, present: Any, has_lines: bool) -> Any:
    if has_lines:
        return "\n".join(_merged(_lines(shown), _lines(sent), _lines(present), has_lines=False))
    if sent == shown:
        return present
    if not isinstance(sent, list):
        return sent
    kept = [entry for entry in sent if entry in present or entry not in shown]
    return kept + [entry for entry in present if entry not in shown and entry not in sent]


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def _fraction(percent: str, field: str) -> float:
    try:
        return round(float(percent.strip(" %")) / 100, 12)
    except ValueError:
        raise InvalidError.at(field, f"{percent!r} is not a percentage, such as 2.5") from None
