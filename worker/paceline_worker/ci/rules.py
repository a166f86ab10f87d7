"""The settings by which a change is judged. It does not set its own bar."""

from pathlib import Path

from paceline.policy import Gate, Policy
from paceline_worker.settings import FileSettings


def judging_settings(base: FileSettings, head: FileSettings, base_folder: Path) -> FileSettings:
    """The base's, with the suites that the head adds. Where the base has none at all, the head's."""
    if not base.model_fields_set:
        return head.model_copy(update={"policy": _no_looser(head.policy, base.policy)})
    # A declared name wins over a path, so a new declaration could replace a suite that the base names by its path.
    added = {name: one for name, one in head.suites.items() if not (base_folder / name).exists()}
    return base.model_copy(update={"suites": added | base.suites})


def unheeded_keys(head: FileSettings, judging: FileSettings) -> list[str]:
    """The keys that the head would have otherwise."""
    keys = [key for key in FileSettings.model_fields if key != "suites" and getattr(head, key) != getattr(judging, key)]
    names = sorted(head.suites.keys() | judging.suites.keys())
    return keys + [f"suites.{name}" for name in names if head.suites.get(name) != judging.suites.get(name)]


def _no_looser(policy: Policy, usual: Policy) -> Policy:
    return Policy(
        floor=min(policy.floor, usual.floor),
        resolution=min(policy.resolution, usual.resolution),
        floors=[rule for rule in policy.floors if rule.floor <= usual.floor],
        gate=Gate(verdicts=list(dict.fromkeys([*policy.gate.verdicts, *usual.gate.verdicts]))),
        required=policy.required,
    )
