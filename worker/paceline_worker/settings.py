"""The settings of the command line: flags, then PACELINE_* variables, then the project's settings file."""

import difflib
import functools
import operator
import os
import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from paceline.errors import PacelineError, field_path, first_problem
from paceline.policy import Policy
from paceline.text import printable
from paceline.wire import Label
from paceline_worker.declaration import Declaration
from paceline_worker.display.terminal import note

# Each file, with the table in it that is ours. Where a folder has both, a key of the later one wins.
_FILES = {"pyproject.toml": ("tool", "paceline"), "paceline.toml": ()}


class FileSettings(BaseModel):
    """What a project sets in paceline.toml, or under `[tool.paceline]` in pyproject.toml."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    url: str | None = Field(None, description="The service's address.")
    project: str | None = Field(None, description="The project's name there.")
    token: str | None = Field(None, repr=False, description="Its token. PACELINE_TOKEN is safer.")
    testbed: str | None = Field(None, description="The kind of host.")
    trunk: str | None = Field(None, description="The trunk branch. Default: from git.")
    build: str | None = Field(None, description="The command that builds a checkout in place.")
    import_path: list[Path] = Field([], description="Folders to import the project from, before `src` and the top.")
    policy: Policy = Field(Policy(), description="Floors and what gates, where no service judges.")
    suites: dict[Label, Declaration] = Field({}, description="Declared suites, by name.")

    @classmethod
    def find(cls, start: Path | None = None) -> Self:
        """The settings of the nearest folder that has any, looking upwards as far as the repository's top."""
        start = (start or Path.cwd()).resolve()
        for folder in (start, *start.parents):
            tables = {name: table for name in _FILES if (table := _read_table(folder / name)) is not None}
            if tables:
                checked = [_checked(folder / name, table) for name, table in tables.items()]
                return cls.model_validate(functools.reduce(operator.or_, checked))
            if (folder / ".git").exists():
                break
        return cls()


def _read_table(path: Path) -> dict[str, Any] | None:
    if not path.is_file():
        return None
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "paceline" not in path.name + text:  # Somebody else's broken file is no reason to stop.
        return None
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise PacelineError(f"{path}: {error}") from None
    for key in _FILES[path.name]:
        if key not in table:
            return None
        if not isinstance(table := table[key], dict):
            raise PacelineError(f"{path}: tool.paceline must be a table")
    return table


def _checked(path: Path, table: dict[str, Any]) -> dict[str, Any]:
    """`table` without the keys that mean nothing. They only get a warning, since a later release may know them."""
    within = _FILES[path.name]
    try:
        FileSettings.model_validate(table)
    except ValidationError as error:
        unknown = [problem["loc"] for problem in error.errors() if problem["type"] == "extra_forbidden"]
        if not unknown:
            raise PacelineError(f"{path}: {first_problem(error, within)}") from None
        for *parents, key in unknown:
            holder: Any = table
            for parent in parents:
                holder = holder[parent]
            del holder[key]
            name = field_path((*within, *parents, key))
            note(printable(f"Warning: {path}: {name} is no setting, and is ignored{_suggestion(str(key))}"))
        return _checked(path, table)
    return table


def _suggestion(misspelt: str) -> str:
    schema = FileSettings.model_json_schema()
    known = {key for model in (schema, *schema["$defs"].values()) for key in model["properties"]}
    close = difflib.get_close_matches(misspelt, known - {misspelt}, n=1, cutoff=0.75)
    return f". Did you mean {close[0]}?" if close else ""


@dataclass(frozen=True)
class Endpoint:
    """One project on one Paceline service. A public project can be read with no token."""

    url: str
    project: str
    token: str | None = field(default=None, repr=False)


def how_to_set(key: str) -> str:
    return f"--{key} or PACELINE_{key.upper()}" + ("" if key == "token" else f", or `{key}` in the settings file")


def find_service(settings: FileSettings, url: str | None, project: str | None, token: str | None) -> Endpoint | None:
    """The service that these flags, the environment and the settings name; None when they name none."""
    flags = {"url": url, "project": project, "token": token}
    # CI systems turn a secret that is not set into an empty variable.
    asked = {key: (flag or os.environ.get(f"PACELINE_{key.upper()}", "")).strip() for key, flag in flags.items()}
    url, project, token = (value or getattr(settings, key) for key, value in asked.items())
    if not url:
        if given := [key for key, value in asked.items() if value]:
            raise PacelineError(f"a {given[0]} is set, but not the service's address: give {how_to_set('url')}")
        return None
    url = checked_url(url)
    if not project:
        raise PacelineError(f"the service {url} is set, but no project: give {how_to_set('project')}")
    if token and not re.fullmatch(r"[!-~]+", token):
        raise PacelineError("the token holds a space or a character that no token has: copy it again")
    return Endpoint(url, project, token or None)


def required_service(settings: FileSettings, url: str | None, project: str | None, token: str | None) -> Endpoint:
    if service := find_service(settings, url, project, token):
        return service
    raise PacelineError(f"there is no service to ask: give {how_to_set('url')}")


def checked_url(url: str) -> str:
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
