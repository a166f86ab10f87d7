"""What an instrument saw on one side, such as its graph breaks, with their lines. It is stored as an attachment."""

from collections.abc import Sequence

from pydantic import TypeAdapter, ValidationError

from paceline.wire import Place, Sampled, Text

ATTACHMENT = "findings"
MAX_FINDINGS = 20


class Finding(Place):
    detail: Text


_FINDINGS = TypeAdapter(list[Finding])


def as_attachment(findings: Sequence[Finding]) -> dict[str, object]:
    listed = [finding.model_dump(exclude_defaults=True) for finding in findings[:MAX_FINDINGS]]
    return {ATTACHMENT: listed} if listed else {}


def findings_of(side: Sampled | None) -> list[Finding]:
    """There are none in an attachment of this name that is something else, since anyone may have written it."""
    try:
        return _FINDINGS.validate_python(((side and side.attachments) or {}).get(ATTACHMENT))[:MAX_FINDINGS]
    except ValidationError:
        return []
