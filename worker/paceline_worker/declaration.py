"""What a project says about one of its suites, under `[suites.NAME]` in its settings."""

import re
from pathlib import Path, PurePath
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from paceline.formats import FORMATS, ReadOptions
from paceline.units import Better


def _within_repository(path: str | Path) -> str | Path:
    if PurePath(path).is_absolute() or ".." in PurePath(path).parts:
        raise ValueError("must be a path within the repository, from its top")
    return path


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _as_pairs(value: object) -> object:
    """Rules may be a table, a list of pairs, or one pair by itself."""
    if isinstance(value, dict):
        return list(value.items())
    if isinstance(value, list) and value and all(isinstance(item, str) for item in value):
        return [value]
    return value


def _usable_rename(rule: tuple[str, str]) -> tuple[str, str]:
    try:
        re.sub(*rule, "")
    except (re.error, IndexError) as error:
        raise ValueError(f"{rule[0]!r} to {rule[1]!r}: {error}") from None
    return rule


def _known_format(name: str) -> str:
    if name not in FORMATS:
        raise ValueError(f"choose from {', '.join(FORMATS)}")
    return name


_Place = Annotated[Path, AfterValidator(_within_repository)]
_Glob = Annotated[str, Field(min_length=1), AfterValidator(_within_repository)]
_Rename = Annotated[tuple[str, str], AfterValidator(_usable_rename)]


class Declaration(BaseModel):
    """Paths are relative to the repository's top. A suite that is only named by its path has all the defaults."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    harness: str | None = Field(None, description="How to run it. Default: recognised from `path`.")
    path: _Place | None = Field(None, description="The file or folder of benchmarks. Default: `cwd`.")
    cwd: _Place | None = Field(None, description="Where the tool runs. Default: the repository's top.")
    command: str | None = Field(None, min_length=1, description="What to run, for harnesses that take a command.")
    args: Annotated[list[str], BeforeValidator(_as_list)] = Field([], description="Passed to the tool.")
    build: str | None = Field(None, description="Replaces the project's `build` for this suite.")
    sources: Annotated[list[_Glob], BeforeValidator(_as_list)] | None = Field(
        None, description="The head's files, folders or globs that are laid over the base before it is built."
    )
    cores: int | None = Field(None, ge=1, description="Pin both sides to this many cores.")
    format: Annotated[str, AfterValidator(_known_format)] | None = Field(
        None, description="What a `command` writes. Default: recognised from the content."
    )
    rename: Annotated[list[_Rename], BeforeValidator(_as_pairs)] = Field(
        [], description="Regular expressions and their replacements in benchmarks' names, as `upload --rename`."
    )
    statistic: Literal["median", "mean"] = Field("median", description="As `upload --statistic`.")
    better: Annotated[list[tuple[str, Better]], BeforeValidator(_as_pairs)] = Field(
        [], description="Globs and their directions, as `upload --better`."
    )

    @property
    def read_options(self) -> ReadOptions:
        """The options under which `paceline upload` would give this suite's results the same series."""
        return ReadOptions(self.format, tuple(self.better), tuple(self.rename), self.statistic)
