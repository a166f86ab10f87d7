"""The service's HTTP API, for one project. Every request that the worker makes of the service goes through here."""

import gzip
import json
from collections.abc import Mapping
from typing import IO, Any, Self, TypeVar
from urllib.parse import quote

import httpx2
from pydantic import BaseModel, ValidationError

from paceline.comparison import Comparison
from paceline.errors import PacelineError
from paceline.http import client_for, retry_after
from paceline.release_report import ReleaseReport, Revision
from paceline.retries import TransientError, with_retries
from paceline.secrets import redact
from paceline.text import printable
from paceline.wire import Receipt, Run
from paceline_worker.service.oidc import job_identity
from paceline_worker.settings import Endpoint, how_to_set

Model = TypeVar("Model", bound=BaseModel)

ATTEMPTS = 6  # About five seconds in all, when the service does not say how long to wait.
_PATIENCE = 60.0
_FIELDS_SHOWN = 10


class UnavailableError(TransientError):
    """No answer, or a passing fault: the same request may succeed later."""

    def __init__(self, message: str, status: int | None = None, retry_after: float | None = None) -> None:
        super().__init__(message, retry_after)
        self.status = status


class RefusedError(PacelineError):
    """The service said no, and would say so again. `kind` is the problem's RFC 9457 `type`."""

    def __init__(self, message: str, status: int, kind: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.kind = kind


class Client:
    """Paths are relative to the project's API, as in `client.get("/runs", limit=10)`."""

    def __init__(self, service: Endpoint, *, attempts: int | None = None, timeout: float = 120) -> None:
        self.service = service
        self._attempts = attempts or ATTEMPTS
        headers = {"User-Agent": "paceline"}
        if service.token:
            headers["Authorization"] = f"Bearer {service.token}"
        self._http = client_for(
            service.url,
            base_url=f"{service.url}/api/v1/projects/{quote(service.project, safe='')}",
            headers=headers,
            auth=None if service.token else job_identity(service.url),
            timeout=httpx2.Timeout(timeout, connect=min(timeout, 10)),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def post_run(self, run: Run, path: str = "/runs", headers: Mapping[str, str] | None = None) -> Receipt:
        """Safe to repeat: the service stores one key, or one body, once."""
        body = gzip.compress(run.to_json().encode(), compresslevel=3, mtime=0)
        headers = {"Content-Type": "application/json", "Content-Encoding": "gzip", **(headers or {})}
        return self._parse(self._request("POST", path, content=body, headers=headers), Receipt)

    def pull(self, number: int, head: str | None = None) -> Comparison:
        """The comparison of one head of a pull request, by default its newest."""
        return self._parse(self._request("GET", f"/pulls/{number}", params=_given({"head": head})), Comparison)

    def comment(self, number: int, head: str | None = None) -> str:
        return self._request("GET", f"/pulls/{number}/comment", params=_given({"head": head})).text

    def revision(self, name: str, lineage: str) -> Revision:
        return self._parse(self._request("GET", "/revision", params={"name": name, "lineage": lineage}), Revision)

    def report(self, **ends: str | None) -> ReleaseReport:
        """With analysis brought up to date first."""
        return self._parse(self._request("GET", "/report", params=_given({**ends, "fresh": "true"})), ReleaseReport)

    def get(self, path: str, **params: str | int | None) -> Any:
        return self._json(self._request("GET", path, params=_given(params)))

    def post(self, path: str, body: object = None, headers: Mapping[str, str] | None = None) -> Any:
        """Retried like every request, so the route must be safe to repeat."""
        return self._json(self._request("POST", path, json=body, headers=headers))

    def delete(self, path: str) -> None:
        self._request("DELETE", path)

    def post_file(self, path: str, file: IO[bytes]) -> Any:
        """Streamed, and so tried only once."""
        return self._json(self._attempt("POST", path, {"content": file}))

    def download(self, path: str, file: IO[bytes]) -> None:
        """Streamed, and so tried only once."""
        try:
            with self._http.stream("GET", path) as response:
                if not response.is_success:
                    response.read()
                    raise self._failure(response)
                file.writelines(response.iter_bytes())
        except httpx2.RequestError as error:
            raise self._unreachable(error) from None

    def _request(self, method: str, path: str, **options: Any) -> httpx2.Response:
        return with_retries(lambda: self._attempt(method, path, options), patience=_PATIENCE, attempts=self._attempts)

    def _attempt(self, method: str, path: str, options: dict[str, Any]) -> httpx2.Response:
        try:
            response = self._http.request(method, path, **options)
        except httpx2.RequestError as error:
            raise self._unreachable(error) from None
        if not response.is_success:
            raise self._failure(response)
        return response

    def _unreachable(self, error: httpx2.RequestError) -> UnavailableError:
        cause = self._safe(str(error) or type(error).__name__)
        if "CERTIFICATE_VERIFY_FAILED" in cause:
            cause += ". SSL_CERT_FILE can name a private certificate authority"
        return UnavailableError(f"cannot reach {self.service.url}: {cause}")

    def _failure(self, response: httpx2.Response) -> PacelineError:
        status, problem = response.status_code, _problem(response)
        message = self._explain(response, problem)
        if status in (408, 429) or status >= 500:
            return UnavailableError(message, status, retry_after(response))
        return RefusedError(message, status, str(problem.get("type", "")))

    def _explain(self, response: httpx2.Response, problem: Mapping[str, Any]) -> str:
        lines = [f"{self.service.url} answered {response.status_code} {problem.get('title', response.reason_phrase)}"]
        errors = problem.get("errors")
        fields = [error for error in errors if isinstance(error, dict)] if isinstance(errors, list) else []
        if fields:
            lines += [f"{error.get('field') or 'body'}: {error.get('message')}" for error in fields[:_FIELDS_SHOWN]]
            if len(fields) > _FIELDS_SHOWN:
                lines.append(f"and {len(fields) - _FIELDS_SHOWN} more")
        elif detail := problem.get("detail"):
            lines[0] += f": {detail}"
        if response.has_redirect_location:
            lines.append(f"It points to {response.headers['location']}; correct the address (--url, PACELINE_URL).")
        elif response.status_code == 401:
            lines.append(f"Give a token of project {self.service.project} with {how_to_set('token')}.")
        return "\n  ".join(self._safe(line) for line in lines)

    def _safe(self, text: str) -> str:
        """Text from the other end, which may be a proxy that repeats our headers."""
        return printable(redact(text, [self.service.token], placeholder="[token]"))

    def _json(self, response: httpx2.Response) -> Any:
        try:
            return response.json() if response.content else None
        except ValueError:
            raise self._strange(response) from None

    def _parse(self, response: httpx2.Response, model: type[Model]) -> Model:
        try:
            return model.model_validate_json(response.content)
        except ValidationError:
            raise self._strange(response) from None

    def _strange(self, response: httpx2.Response) -> RefusedError:
        message = f"{self.service.url} did not answer as a Paceline service does: check the address and its version"
        return RefusedError(message, response.status_code)


def _given(params: Mapping[str, str | int | None]) -> dict[str, str | int]:
    return {name: value for name, value in params.items() if value is not None}


def _problem(response: httpx2.Response) -> dict[str, Any]:
    try:
        problem = json.loads(response.content)
    except ValueError:
        return {}
    return problem if isinstance(problem, dict) else {}
