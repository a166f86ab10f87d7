"""The bot's secrets come from the service's environment. The database holds only the variables' names."""

import base64
import contextlib
import hmac
import os
import time
from collections.abc import Mapping
from pathlib import Path

from paceline.forges.http import ForgeError
from paceline_app.store.forges import ForgeSettings

_OLDEST_SIGNATURE = 300


def find_secret(variable: str) -> str | None:
    """The value of `variable`, else the contents of the file that `variable_FILE` names."""
    if value := os.environ.get(variable, "").strip():
        return value
    if not (path := os.environ.get(f"{variable}_FILE")):
        return None
    try:
        return Path(path).read_text(encoding="utf-8-sig", errors="replace").strip() or None
    except OSError as error:  # The path is not repeated: it may be the secret, set under the wrong name.
        raise ForgeError(f"The file that {variable}_FILE names cannot be read: {error.strerror}.") from None


def read_secret(variable: str) -> str:
    if secret := find_secret(variable):
        return secret
    raise ForgeError(f"Neither {variable} nor {variable}_FILE is set in the service's environment.")


def is_signed_for(settings: ForgeSettings, headers: Mapping[str, str], body: bytes) -> bool:
    secret = None
    with contextlib.suppress(ForgeError):  # One project's unreadable file must not stop the others' webhooks.
        secret = settings.webhook_variable and find_secret(settings.webhook_variable)
    if not secret:
        return False
    if settings.kind == "github":
        return _equal(
            headers.get("x-hub-signature-256", ""), "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex()
        )
    if secret.startswith("whsec_"):
        return _has_gitlab_signature(secret, headers, body)
    return _equal(headers.get("x-gitlab-token", ""), secret)


def _equal(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())


def _has_gitlab_signature(secret: str, headers: Mapping[str, str], body: bytes) -> bool:
    sent = headers.get("webhook-timestamp", "")
    try:
        key, age = base64.b64decode(secret.removeprefix("whsec_")), time.time() - int(sent)
    except (ValueError, OverflowError):
        return False
    digest = hmac.digest(key, f"{headers.get('webhook-id')}.{sent}.".encode() + body, "sha256")
    expected = "v1," + base64.b64encode(digest).decode()
    return abs(age) <= _OLDEST_SIGNATURE and any(
        _equal(s, expected) for s in headers.get("webhook-signature", "").split()
    )
