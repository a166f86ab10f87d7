"""What a user says about an upload, whether with flags or with the keywords of `paceline.upload`."""

from dataclasses import dataclass, field

from paceline_worker.settings import Service, Settings

GATE_TIMEOUT = 900.0


@dataclass(frozen=True)
class UploadOptions:
    """Where runs go, and what the command line says about them. None leaves a field to the file, CI and git."""

    service: Service | None = None
    settings: Settings = field(default_factory=Settings)
    commit: str | None = None
    branch: str | None = None
    testbed: str | None = None
    suite: str | None = None
    pull: int | None = None
    base: str | None = None
    target: str | None = None
    key: str | None = None
    gate: bool = False
    timeout: float = GATE_TIMEOUT
    strict: bool = False
    no_upload: bool = False
