"""The settings by which a change is judged. It does not set its own bar."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from paceline.errors import PacelineError
from paceline.policy import Gate, Policy
from paceline_worker.ci.request import Request
from paceline_worker.display.terminal import note
from paceline_worker.settings import FileSettings


@dataclass(frozen=True)
class Rules:
    settings: FileSettings
    unheeded: list[str]  # The keys that the head would have otherwise.
    added: set[str]  # The suites that only the head declares,
    dropped: set[str]  # and those that only the base does.

    @classmethod
    def of(cls, request: Request, base_top: Path, head_top: Path, head: FileSettings) -> Self:
        """The base's settings, with the suites that the head adds."""
        base = _settings_at(base_top / request.setup.cwd)
        old, new = request.declared(base, base_top), request.declared(head, head_top)
        # A declared name wins over a path or a bundled one, so a new one could replace what the base calls so.
        added = {
            name: one for name, one in new.items() if name not in old and not request.suite_named(name, [base_top])
        }
        settings = base
        if not base.model_fields_set:
            own = {"url": None, "project": None, "token": None}  # A service of its choice would bring its own policy.
            settings = head.model_copy(update=own | {"policy": _no_looser(head.policy, base.policy)})
        settings = settings.model_copy(update={"suites": old | added})
        keys = [
            key for key in FileSettings.model_fields if key != "suites" and getattr(head, key) != getattr(settings, key)
        ]
        names = sorted(head.suites.keys() | base.suites.keys())
        keys += [f"suites.{name}" for name in names if head.suites.get(name) != settings.suites.get(name)]
        return cls(settings, keys, set(added), old.keys() - new.keys())


def _settings_at(folder: Path) -> FileSettings:
    try:
        return FileSettings.find(folder)
    except PacelineError as error:  # This may be the change that mends them.
        note(f"The base's settings cannot be read, so it is taken to have none: {error}")
        return FileSettings()


def _no_looser(policy: Policy, usual: Policy) -> Policy:
    return Policy(
        floor=min(policy.floor, usual.floor),
        resolution=min(policy.resolution, usual.resolution),
        floors=[rule for rule in policy.floors if rule.floor <= usual.floor],
        gate=Gate(verdicts=list(dict.fromkeys([*policy.gate.verdicts, *usual.gate.verdicts]))),
        required=policy.required,
    )
