"""Settings: flags, then PACELINE_* variables, then `[tool.paceline]` in the nearest pyproject.toml."""

import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar
from urllib.parse import urlsplit

from pydantic import TypeAdapter, ValidationError

from paceline.errors import PacelineError, field_path

T = TypeVar("T")


@dataclass(frozen=True)
class Settings:
    """The `[tool.paceline]` table. Each feature reads its own keys, as in `settings.get("policy", Policy)`."""

    path: Path | None = None
    table: Mapping[str, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def find(cls, start: Path | None = None) -> Self:
        """The table of the nearest pyproject.toml that has one, looking upwards as far as the repository's root."""
        start = (start or Path.cwd()).resolve()
        for folder in (start, *start.parents):
            path = folder / "pyproject.toml"
            if path.is_file() and (table := _read_table(path)) is not None:
                return cls(path, table)
            if (folder / ".git").exists():
                break
        return cls()

    def get(self, key: str, kind: type[T]) -> T | None:
        if key not in self.table:
            return None
        try:
            return TypeAdapter(kind).validate_python(self.table[key])
        except ValidationError as error:
            problem = error.errors()[0]
            place = field_path(("tool", "paceline", key, *problem["loc"]))
            raise PacelineError(f"{self.path}: {place}: {problem['msg']}") from None


def _read_table(path: Path) -> Mapping[str, Any] | None:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "paceline" not in text:  # Somebody else's broken file is no reason to stop.
        return None
    try:
        table = tomllib.loads(text).get("tool", {}).get("paceline")
    except tomllib.TOMLDecodeError as error:
        raise PacelineError(f"{path}: {error}") from None
    if table is not None and not isinstance(table, dict):
        raise PacelineError(f"{path}: tool.paceline must be a table")
    return table


@dataclass(frozen=True)
class Service:
    """One project on one Paceline service. A public project can be read with no token."""

    url: str
    project: str
    token: str | None = field(default=None, repr=False)


def how_to_set(key: str) -> str:
    return f"--{key} or PACELINE_{key.upper()}" + ("" if key == "token" else f", or `{key}` under [tool.paceline]")


def find_service(settings: Settings, url: str | None, project: str | None, token: str | None) -> Service | None:
    """The service that these flags, the environment and the settings name; None when they name none."""
    flags = {"url": url, "project": project, "token": token}
    # CI systems turn a secret that is not set into an empty variable.
    asked = {key: (flag or os.environ.get(f"PACELINE_{key.upper()}", "")).strip() for key, flag in flags.items()}
    url, project, token = (value or settings.get(key, str) for key, value in asked.items())
    if not url:
        if given := [key for key, value in asked.items() if value]:
            raise PacelineError(f"a {given[0]} is set, but not the service's address: give {how_to_set('url')}")
        return None
    url = _checked_url(url)
    if not project:
        raise PacelineError(f"the service {url} is set, but no project: give {how_to_set('project')}")
    if token and not re.fullmatch(r"[!-~]+", token):
        raise PacelineError("the token holds a space or a character that no token has: copy it again")
    return Service(url, project, token or None)


def required_service(settings: Settings, url: str | None, project: str | None, token: str | None) -> Service:
    if service := find_service(settings, url, project, token):
        return service
    raise PacelineError(f"there is no service to ask: give {how_to_set('url')}")


def _checked_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or re.search(r"[@?#\s]", url):  # The address is not repeated: it may hold a password.
        raise PacelineError(
            "the service's address (--url, PACELINE_URL) must look like https://paceline.example.org or "
            "http://localhost:8000, with no user name, password or query"
        )
    return url.rstrip("/").removesuffix("/api/v1")
