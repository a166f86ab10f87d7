"""A project's settings as the text of a form, and back."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

from pydantic import TypeAdapter, ValidationError

from paceline.authoring import LARGEST_FLOOR
from paceline.wire import Link
from paceline_app.actions.settings import MAINTAINERS_KEYS, Patch
from paceline_app.errors import Difference, InvalidError
from paceline_app.store.projects import ProjectSettings
from paceline_app.web.forms import DAMAGED
from paceline_app.web.tables import FormFields

_SETS_OF_LINES = ("release_branches", "ignore", "gate_patterns", "required")  # Not `floors`, whose order decides.
_NOT_IN_FIRST_FORM = {"shown", "resolution", "repository_kind", "public_badge"}


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def _fraction(percent: str) -> float:
    try:
        fraction = round(float(percent.strip(" %")) / 100, 12)
    except ValueError:
        raise ValueError(f"“{percent}” is not a percentage, such as 2.5") from None
    if not 0 <= fraction <= LARGEST_FLOOR:
        raise ValueError(f"give a percentage from 0 to {LARGEST_FLOOR * 100:,}")
    return fraction


def _floors(text: str) -> list[dict[str, Any]]:
    floors = []
    for line in _lines(text):
        size, _, rest = line.partition(" ")
        if not (pattern := rest.lstrip("% ")):
            raise ValueError(f"“{line}” needs a percentage and then a pattern, as in “10% io_*”")
        floors.append({"floor": _fraction(size), "pattern": pattern})
    return floors


def _requirements(text: str) -> list[dict[str, Any]]:
    places = (line.partition(",") for line in _lines(text))
    return [{"testbed": testbed.strip(), "suite": suite.strip() or None} for testbed, _, suite in places]


def _address(text: str) -> str | None:
    try:
        return TypeAdapter[str](Link).validate_python(text.strip()) if text.strip() else None
    except ValidationError:
        raise ValueError("give a web address, such as https://github.com/OWNER/NAME") from None


class _Setting(NamedTuple):
    key: str
    title: str
    read: Callable[[Any], object] = lambda value: value  # Gives None for the default, and raises `ValueError`.


SETTINGS = {
    "floor": _Setting(
        "policy.floor",
        "Smallest change that matters, in percent",
        lambda text: _fraction(text) if text.strip() else None,
    ),
    "resolution": _Setting(
        "policy.resolution",
        "Slowdown that a clean comparison must rule out, in percent",
        lambda text: _fraction(text) if text.strip() else None,
    ),
    "floors": _Setting("policy.floors", "Other thresholds", _floors),
    "ignore": _Setting("policy.ignore", "Ignored series", _lines),
    "gate_verdicts": _Setting("policy.gate.verdicts", "What fails the gate"),
    "gate_patterns": _Setting(
        "policy.gate.patterns", "Series that the gate looks at", lambda text: _lines(text) or None
    ),
    "required": _Setting("policy.required", "What every pull request must report", _requirements),
    "trunk": _Setting("trunk", "Trunk", lambda text: text.strip() or None),
    "release_branches": _Setting("release_branches", "Release branches", _lines),
    "repository_url": _Setting("repository_url", "Repository", _address),
    "repository_kind": _Setting("repository_kind", "Kind of forge", lambda text: text or None),
    "public": _Setting("public", "Anyone may read this project"),
    "public_badge": _Setting("public_badge", "Anyone may see its badge"),
}
THRESHOLDS = {name for name, setting in SETTINGS.items() if setting.key in MAINTAINERS_KEYS}


class SettingsForm(FormFields):
    """The settings as they are typed. Lists have an entry a line."""

    floor: str = ""
    resolution: str = ""
    floors: str = ""
    ignore: str = ""
    gate_verdicts: list[str] = []  # noqa: RUF012
    gate_patterns: str = ""
    required: str = ""
    trunk: str = ""
    release_branches: str = ""
    repository_url: str = ""
    repository_kind: str = ""
    public: bool = False
    public_badge: bool = False
    shown: str = ""  # The fields that the page offered, as JSON and as it first had them.

    @classmethod
    def of(cls, settings: ProjectSettings, may_administer: bool) -> Self:
        policy = settings.policy
        form = cls(
            floor=f"{policy.floor * 100:g}",
            resolution=f"{policy.resolution * 100:g}",
            floors="\n".join(f"{rule.floor * 100:g}% {rule.pattern}" for rule in policy.floors),
            ignore="\n".join(policy.ignore),
            gate_verdicts=list(policy.gate.verdicts),
            gate_patterns="\n".join(policy.gate.patterns),
            required="\n".join(
                f"{need.testbed}, {need.suite}" if need.suite else need.testbed for need in policy.required
            ),
            trunk=settings.trunk,
            release_branches="\n".join(settings.release_branches),
            repository_url=settings.repository_url or "",
            repository_kind=settings.repository_kind or "",
            public=settings.public,
            public_badge=settings.public_badge,
        )
        offered = set(SETTINGS) if may_administer else THRESHOLDS
        return form.model_copy(update={"shown": form.model_dump_json(include=offered)})

    def edits(self, present: Self) -> dict[str, Any]:
        """The fields that were edited. In a list, the entries that others have added or removed meanwhile stay so."""
        if not self.shown:  # The first release's form, which sets every field that it has.
            return self.model_dump(exclude=_NOT_IN_FIRST_FORM)
        return {name: _merged(name, was, getattr(self, name), getattr(present, name)) for name, was in self._edited()}

    def conflicts(self, present: Self) -> list[Difference]:
        """The fields that somebody else has edited too, and to another value."""
        return [
            Difference(SETTINGS[name].title, was, getattr(present, name))
            for name, was in self._edited()
            if isinstance(was, str) and name not in _SETS_OF_LINES
            if _tidied(getattr(present, name)) not in (_tidied(was), _tidied(getattr(self, name)))
        ]

    def _edited(self) -> list[tuple[str, Any]]:
        """Each edited field's name, and what it was shown with."""
        try:
            offered = TypeAdapter(dict[str, Any]).validate_json(self.shown or "{}")
            shown = self.model_validate(offered)
        except ValidationError:
            raise InvalidError(DAMAGED) from None
        return [
            (name, was)
            for name, was in shown
            if name in offered and name in SETTINGS and _tidied(was) != _tidied(getattr(self, name))
        ]


def patch_of(edits: dict[str, Any]) -> Patch:
    patch: dict[str, Any] = {}
    for name, typed in edits.items():
        *parents, key = SETTINGS[name].key.split(".")
        within = patch
        for parent in parents:
            within = within.setdefault(parent, {})
        try:
            within[key] = SETTINGS[name].read(typed)
        except ValueError as error:
            raise InvalidError.at(name, str(error)) from None
    return patch


def _tidied(value: object) -> object:
    return _lines(value) if isinstance(value, str) else set(value) if isinstance(value, list) else value


def _merged(name: str, shown: Any, sent: Any, present: Any) -> Any:
    if name in _SETS_OF_LINES:
        return "\n".join(_merged_entries(_lines(shown), _lines(sent), _lines(present)))
    return _merged_entries(shown, sent, present) if isinstance(sent, list) else sent


def _merged_entries(shown: list[str], sent: list[str], present: list[str]) -> list[str]:
    kept = [entry for entry in sent if entry in present or entry not in shown]
    return kept + [entry for entry in present if entry not in shown and entry not in sent]
