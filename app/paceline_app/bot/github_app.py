"""GitHub through an App: installation tokens, and check runs in place of commit statuses."""

import threading
import time
from typing import Any

from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import RSAKey

from paceline.comparison import Status
from paceline.forges.forge import Annotation, Check, ForgePull
from paceline.forges.github import GitHub, github_api
from paceline.forges.http import ForgeError, unless_absent

_TOKEN_SECONDS = 50 * 60  # GitHub's last an hour.
_MOST_ANNOTATIONS = 50  # In one request. More would need updates, which add theirs again when they are retried.
_LONGEST_TITLE = 255
_CONCLUSIONS: dict[Status, str] = {
    "failure": "failure",
    "regression": "failure",
    "inconclusive": "neutral",
    "clean": "success",
}


class GitHubApp(GitHub):
    def __init__(self, url: str, repository: str, app_id: str, key: str, timeout: float) -> None:
        super().__init__(github_api(url, self._installation_token, timeout), repository)
        self._as_app = github_api(url, self._app_token, timeout)
        self._app_id = app_id
        self._key = _private_key(key)
        self._lock = threading.Lock()
        self._token, self._login, self._renewal = "", "", 0.0

    def installation(self) -> Any:
        with unless_absent():
            return self._as_app.get(f"{self.root}/installation")
        raise ForgeError(f"The GitHub App is not installed on {self.root.removeprefix('/repos/')}.")

    def login(self) -> str:
        self._installation_token()
        return self._login

    def report(self, sha: str, check: Check, pull: ForgePull) -> None:
        # Always a new run, which replaces the last of its name: a completed one cannot be put back in progress.
        conclusion = _CONCLUSIONS.get(check.status)
        state = {"status": "completed", "conclusion": conclusion} if conclusion else {"status": "in_progress"}
        summary = f"{check.title}. " + (f"[Full report]({check.url})" if check.url else "The comment has the details.")
        body = {"name": check.name, "head_sha": sha, **state} | ({"details_url": check.url} if check.url else {})
        output = {"title": check.title, "summary": summary}
        if annotations := list(map(_annotation, check.annotations[:_MOST_ANNOTATIONS])):
            try:
                self.api.send(
                    "POST", f"{self.root}/check-runs", body | {"output": output | {"annotations": annotations}}
                )
                return
            except ForgeError as error:
                if error.status != 422:  # Paths come from uploads, and a refused one must not hold up the verdict.
                    raise
        self.api.send("POST", f"{self.root}/check-runs", body | {"output": output})

    def _app_token(self) -> str:
        now = int(time.time())
        return jwt.encode({"alg": "RS256"}, {"iss": self._app_id, "iat": now - 60, "exp": now + 480}, self._key)

    def _installation_token(self) -> str:
        with self._lock:
            if time.time() >= self._renewal:
                installation = self.installation()
                only = {"repositories": [self.root.rpartition("/")[2]]}
                granted = self._as_app.send("POST", f"/app/installations/{installation['id']}/access_tokens", only)
                self._token, self._login = granted["token"], f"{installation['app_slug']}[bot]"
                self._renewal = time.time() + _TOKEN_SECONDS
            return self._token


def _annotation(annotation: Annotation) -> dict[str, object]:
    return {
        "path": annotation.path,
        "start_line": annotation.line,
        "end_line": annotation.line,
        "annotation_level": "failure" if annotation.is_changed else "warning",
        "title": annotation.title[:_LONGEST_TITLE],
        "message": annotation.message,
    }


def _private_key(pem: str) -> RSAKey:
    try:
        key = RSAKey.import_key(pem.replace("\\n", "\n"))  # As it is written on one line of an env file.
    except (ValueError, TypeError, JoseError):
        key = None
    if not key or not key.is_private:
        raise ForgeError("The GitHub App's key is not a private key in PEM form, as GitHub offers it for download.")
    return key
