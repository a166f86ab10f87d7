"""The errors with which the service refuses a request. The API and the pages each present them in their own way."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from pydantic_core import ErrorDetails

from paceline.errors import PacelineError, field_path

_MOST_FIELDS = 20


class FieldProblem(NamedTuple):
    field: str
    message: str


class RequestError(PacelineError):
    status = 400
    kind = "bad-request"  # Ends the problem's `type`, which programs may match on.

    def __init__(self, detail: str, fields: Iterable[FieldProblem] = ()) -> None:
        super().__init__(detail)
        self.fields = list(fields)

    @classmethod
    def at(cls, field: str, message: str) -> Self:
        return cls(f"{field}: {message}", [FieldProblem(field, message)])


class SignInNeededError(RequestError):
    status, kind = 401, "unauthorized"


class ForbiddenError(RequestError):
    status, kind = 403, "forbidden"


class NotFoundError(RequestError):
    status, kind = 404, "not-found"


class NoRunsError(NotFoundError):
    """Nothing has been uploaded for this yet; a gate keeps waiting."""

    kind = "no-runs"


class ConflictError(RequestError):
    status, kind = 409, "conflict"


class Difference(NamedTuple):
    """One thing that is no longer as it was seen. All three are for people to read."""

    what: str
    seen: str
    now: str


class StaleError(ConflictError):
    """The request says what its sender saw, and that has changed since."""

    kind = "stale"

    def __init__(self, detail: str, differences: Iterable[Difference] = ()) -> None:
        super().__init__(detail)
        self.differences = list(differences)


class UnconfirmedError(ConflictError):
    """This may well be a mistake. The same request is taken once it says that it is meant."""

    kind = "unconfirmed"


class TooLargeError(RequestError):
    status, kind = 413, "too-large"


class TooManyRequestsError(RequestError):
    status, kind = 429, "too-many-requests"

    def __init__(self, detail: str, retry_after: int = 1) -> None:
        super().__init__(detail)
        self.retry_after = retry_after


class ServiceUnavailableError(RequestError):
    status, kind = 503, "unavailable"


class InvalidError(RequestError):
    status, kind = 422, "invalid"
    causes: Sequence[ErrorDetails] = ()  # Of a failed validation, one for each field. Pages word them anew.

    @classmethod
    def from_validation(cls, errors: list[ErrorDetails]) -> Self:
        fields = [FieldProblem(field_path(error["loc"]) or "body", error["msg"]) for error in errors[:_MOST_FIELDS]]
        more = f" (and {len(errors) - 1} more)" if len(errors) > 1 else ""
        invalid = cls(f"{fields[0].field}: {fields[0].message}{more}", fields)
        invalid.causes = errors[:_MOST_FIELDS]
        return invalid
