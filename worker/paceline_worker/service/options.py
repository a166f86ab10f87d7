"""What a user says about an upload, whether with flags or with the keywords of `paceline.upload`."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pydantic import JsonValue

from paceline.errors import PacelineError
from paceline_worker.service.oidc import job_identity
from paceline_worker.settings import Endpoint, FileSettings, how_to_set

GATE_TIMEOUT = 900.0


@dataclass(frozen=True)
class UploadOptions:
    """Where runs go, and what the command line says about them. None leaves a field to the file, CI and git."""

    service: Endpoint | None = None
    settings: FileSettings = field(default_factory=FileSettings)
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
    facts: Mapping[str, JsonValue] = field(default_factory=dict)  # They replace the file's of the same name.


def check_credentials(service: Endpoint, otherwise: str = "") -> None:
    """Raise unless this process can upload to `service`: with a token, or as a CI job that signs in with OIDC."""
    if not service.token and not job_identity(service.url):
        raise PacelineError(
            f"uploading to {service.url} needs a token: give {how_to_set('token')}, "
            f"or `id-token: write` in GitHub Actions{otherwise}"
        )
