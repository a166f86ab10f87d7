"""The bot's secrets come from the service's environment. The database holds only the variables' names."""

import os
from pathlib import Path

from paceline.forges.http import ForgeError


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
