"""The secrets that are shared with a forge, and checking a webhook against them.

They come from the service's environment. The database holds only the variables' names.
"""

import contextlib
import hmac
import os
from collections.abc import Mapping
from pathlib import Path

from standardwebhooks import Webhook
from standardwebhooks.webhooks import EmptyWebhookSecretError, WebhookVerificationError

from paceline.forges.http import ForgeError
from paceline_app.store.forges import ForgeSettings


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
    """Whether a webhook bears the secret of this connection to a forge."""
    secret = None
    with contextlib.suppress(ForgeError):  # One project's unreadable file must not stop the others' webhooks.
        secret = settings.webhook_variable and find_secret(settings.webhook_variable)
    if not secret:
        return False
    if settings.kind != "gitlab":  # Gitea signs as GitHub does.
        signature = hmac.digest(secret.encode(), body, "sha256").hex()
        return _equal(headers.get("x-hub-signature-256", ""), f"sha256={signature}")
    if secret.startswith("whsec_"):
        return _has_standard_signature(secret, headers, body)
    return _equal(headers.get("x-gitlab-token", ""), secret)


def _equal(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())


def _has_standard_signature(secret: str, headers: Mapping[str, str], body: bytes) -> bool:
    """GitLab's signing tokens follow the Standard Webhooks specification, which also bounds a webhook's age."""
    try:
        Webhook(secret).verify(body, dict(headers), json_parse=False)
    except (WebhookVerificationError, EmptyWebhookSecretError, ValueError):
        return False
    return True
