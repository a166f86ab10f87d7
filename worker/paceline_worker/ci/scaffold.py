"""The settings file and the workflow that `paceline init` writes."""

import contextlib
import importlib.metadata
import json
import re
import shlex
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import jinja2

from paceline.forges.links import ForgeKind
from paceline_worker.ci.finding import holding, tracked_files
from paceline_worker.declaration import Declaration
from paceline_worker.git import Repository
from paceline_worker.settings import FileSettings

PLACEHOLDER = "https://github.com/your-org/paceline@v0.2"

_TOOLS = {"pytest": "pytest pytest-benchmark", "asv": "asv-runner pympler", "timer": "torch"}
_WORKFLOWS = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("workflows")),
    variable_start_string="<<",  # Workflows have braces of their own.
    variable_end_string=">>",
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    undefined=jinja2.StrictUndefined,
)


def _yaml_text(text: str) -> str:
    """Quoted, unless YAML would read it as that very text."""
    is_plain = re.fullmatch(r"[A-Za-z][\w./@+-]*(://[\w./@+:-]*\w)?", text) and not re.fullmatch(
        "(?i)y|n|yes|no|on|off|true|false|null", text
    )
    return text if is_plain else json.dumps(text)


_WORKFLOWS.filters["text"] = _yaml_text


def own_source() -> str:
    """The repository and revision that this Paceline was installed from, where pip has recorded them."""
    record = json.loads(importlib.metadata.distribution("paceline").read_text("direct_url.json") or "{}")
    if "vcs_info" not in record or not re.fullmatch(r"https://[^@]+", record["url"]):
        return PLACEHOLDER
    revision = record["vcs_info"].get("requested_revision") or record["vcs_info"]["commit_id"]
    return f"{record['url'].removesuffix('.git')}@{revision}"


def forge_of(top: Path) -> ForgeKind:
    if kind := Repository(top).forge_links().kind:
        return kind
    if (top / ".gitea").is_dir() or (top / ".forgejo").is_dir():
        return "gitea"
    return "gitlab" if (top / ".gitlab-ci.yml").exists() else "github"


def build_command(top: Path) -> str | None:
    has_extensions = (top / "setup.py").is_file() and holding(top, [Path("setup.py")], ".py", b"ext_modules")
    return "python setup.py build_ext --inplace" if has_extensions else None


def _own_requirements(top: Path) -> list[str]:
    """The package at the top, else those one folder down, else a file of requirements."""
    files = [name for name in tracked_files(top) if len(name.parts) < 3]
    projects = holding(top, files, "pyproject.toml", rb"(?m)^\[(project|build-system)\]")
    folders = sorted({name.parent for name in (*projects, *(name for name in files if name.name == "setup.py"))})
    if Path() in folders:
        return ["."]
    own = [f"./{folder}" for folder in folders if re.fullmatch(r"[\w.-]+", folder.name)]
    return own or ["-r requirements.txt"] * (Path("requirements.txt") in files)


def _build_requirements(top: Path) -> list[str]:
    """pip installs those only for its own build, and each side is built in place."""
    with contextlib.suppress(OSError, ValueError, KeyError):
        required = tomllib.loads((top / "pyproject.toml").read_text(encoding="utf-8-sig"))["build-system"]["requires"]
        return [shlex.quote(one) for one in required if re.fullmatch(r"[^:#\n]+", one)]
    return ["setuptools"]


def settings_text(suites: Mapping[str, Declaration], build: str | None) -> str:
    lines = [f"build = {_toml_text(build)}"] if build else []
    for name, declaration in suites.items():
        lines += ["", f"[suites.{name if re.fullmatch('[A-Za-z0-9_-]+', name) else _toml_text(name)}]"]
        lines += [
            f"{key} = {_toml_text(value)}"
            for key, value in declaration.model_dump(mode="json", exclude_defaults=True).items()
        ]
    return "".join(f"{line}\n" for line in lines).lstrip()


def _toml_text(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


@dataclass(frozen=True)
class Workflow:
    forge: ForgeKind
    trunk: str
    suites: list[str]
    requirements: str  # For `pip install`.
    harnesses: set[str]
    builds: bool
    source: str  # Paceline's repository, `@` and a revision.
    url: str | None
    project: str | None
    testbed: str = "cpu"

    @classmethod
    def of(cls, top: Path, forge: ForgeKind, settings: FileSettings, source: str) -> Self:
        suites, build, clone = settings.suites, settings.build, Repository(top)
        harnesses = {one.harness or ("command" if one.command else "pytest") for one in suites.values()}
        tools = [tool for harness, tool in _TOOLS.items() if harness in harnesses]
        requirements = " ".join([*_own_requirements(top), *tools, *(_build_requirements(top) if build else ())])
        builds = bool(build or any(one.build for one in suites.values()) or harnesses & {"go", "criterion"})
        trunk = settings.trunk or clone.default_branch() or clone.checked_out_branch() or "main"
        service = settings.url, settings.project or top.name, settings.testbed or cls.testbed
        return cls(forge, trunk, list(suites), requirements, harnesses, builds, source, *service)

    def files(self, top: Path) -> dict[Path, str]:
        """By their paths from the top."""
        values = vars(self) | {"action": self.source.partition("://")[2].partition("/")[2]}
        folder = Path(".forgejo" if (top / ".forgejo").is_dir() else ".gitea", "workflows")
        templates = {
            "github": {
                Path(".github/workflows/paceline.yml"): "github",
                Path(".github/workflows/paceline-forks.yml"): "forks",
            },
            "gitlab": {Path(".gitlab/paceline.yml"): "gitlab"},
            "gitea": {folder / "paceline.yml": "plain"},
        }[self.forge]
        if self.forge == "github" and not self.source.startswith("https://github.com/"):  # The action is out of reach.
            templates = {Path(".github/workflows/paceline.yml"): "plain"}
        return {path: _WORKFLOWS.get_template(f"{name}.yml.jinja").render(values) for path, name in templates.items()}
