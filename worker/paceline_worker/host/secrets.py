"""What measured code may not see, and what its errors may not show. It may come from a stranger's pull request."""

import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from paceline import secrets
from paceline.wire import MAX_ERROR

_CUT = "\n[…]\n"
_INSTALLED = re.compile(r'(?<=File ")[^"\n]*/(?:(?:site|dist)-packages|lib/python3[\d.]*)/')


def without_credentials() -> dict[str, str]:
    """Our own environment, less Paceline's settings and tokens and the credentials of forges and CI systems."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith("PACELINE_")
        and not secrets.is_ci_credential_name(name)
        and not secrets.holds_paceline_token(value)
    }


def job_environment(known: Collection[str], passed: Collection[str]) -> dict[str, str]:
    """Our own environment, less anybody's secrets. `passed` variables stay, unless they hold one of the `known`."""
    kept = {
        name: value
        for name, value in without_credentials().items()
        if not secrets.is_secret_name(name) and not secrets.holds_secret(value)
    }
    return without_known(kept | {name: os.environ[name] for name in passed if name in os.environ}, known)


def without_known(variables: Mapping[str, str], known: Collection[str]) -> dict[str, str]:
    """The variables that hold none of these secrets."""
    return {name: value for name, value in variables.items() if not any(secret in value for secret in known)}


def publishable(error: str, *folders: Path) -> str:
    """An error's text, fit to store and publish. Paths become relative to `folders`, and none names the user's home."""
    error = _INSTALLED.sub("", error)
    for folder, short in (*((folder, "") for folder in folders), (Path.home(), "~/")):
        if folder != folder.parent:
            error = re.sub(rf"(?<![\w/]){re.escape(str(folder))}/", short, error)
    error = error.replace("\0", "\\0").encode(errors="backslashreplace").decode()
    kept = (MAX_ERROR - len(_CUT)) // 2
    return error if len(error) <= MAX_ERROR else error[:kept] + _CUT + error[-kept:]
