"""The manual agrees with the tree: its links and paths lead somewhere, and its settings are the code's."""

import json
import re
import typing
from collections import defaultdict
from pathlib import Path

import pytest
import yaml
from pydantic import BaseModel

from paceline.policy import Policy
from paceline_app.settings import Settings
from paceline_app.store.projects import ProjectSettings
from paceline_worker.declaration import Declaration
from paceline_worker.settings import FileSettings
from tests.promises import interfaces
from tests.support.markdown import Rendered, to_html

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
PACKAGES = {
    "core": "core/paceline",
    "worker": "worker/paceline_worker",
    "app": "app/paceline_app",
    "report": "report/paceline_report",
}


def anchors(page):
    """Those that a forge makes of the page's headings."""
    headings = re.findall(r"<h\d>(.*?)</h\d>", to_html(page.read_text()))
    return {re.sub(r"<.*?>|&\w+;|[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_and_their_anchors_resolve(page):
    broken = []
    for link in re.findall(r'<(?:a href|img src)="([^":]*)"', to_html(page.read_text())):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def paths_in(page):
    """The files and folders that a page names as code, with a package's short name written out."""
    for code in Rendered((ROOT / page).read_text()).code:
        if re.fullmatch(r"(core|report|worker|app|tests)/[\w./-]+", code):
            top, _, rest = code.partition("/")
            is_short = top in PACKAGES and not code.startswith(PACKAGES[top])
            yield ROOT / PACKAGES[top] / rest if is_short else ROOT / code


@pytest.mark.parametrize("page", ["docs/architecture.md", "CONTRIBUTING.md"])
def test_the_paths_that_guide_a_newcomer_exist(page):
    named = list(paths_in(page))
    assert named
    assert [path for path in named if not path.exists()] == []


def test_the_architecture_names_every_part_of_each_package():
    parts = {path for package in PACKAGES.values() for path in (ROOT / package).glob("[a-z]*")}
    parts = {path for path in parts if path.suffix == ".py" or any(path.glob("*.py"))}
    assert parts - set(paths_in("docs/architecture.md")) == set()


@pytest.fixture(scope="module")
def documented():
    """By the heading of settings.md, each name in the first column of its tables, with the cell beside it."""
    sections, heading = defaultdict(dict), None
    for line in (ROOT / "docs/settings.md").read_text().splitlines():
        if line.startswith("## "):
            heading = line.removeprefix("## ")
        elif line.startswith("| `"):
            _, names, default, *_ = line.split("|")
            sections[heading] |= dict.fromkeys(re.findall(r"`(.+?)`", names), default)
    return sections


def defaults_of(model, prefix=""):
    """Each key with its default. A policy has a section of its own, so within another model it is one key."""
    defaults = {}
    for name, field in model.model_fields.items():
        is_list = typing.get_origin(field.annotation) is list
        kind = typing.get_args(field.annotation)[0] if is_list else field.annotation
        if kind is Policy:
            defaults[prefix + name] = None
        elif isinstance(kind, type) and issubclass(kind, BaseModel):
            defaults |= defaults_of(kind, f"{prefix}{name}[]." if is_list else f"{prefix}{name}.")
        else:
            defaults[prefix + name] = None if field.is_required() else field.get_default(call_default_factory=True)
    return defaults


def action_inputs():
    inputs = yaml.safe_load((ROOT / "action.yml").read_text())["inputs"]
    return {name: stated.get("default") for name, stated in inputs.items()}


SETTINGS = {
    "The service's variables": {f"PACELINE_{name.upper()}": value for name, value in defaults_of(Settings).items()},
    "Docker Compose": dict.fromkeys(re.findall(r"(?<!\$)\$\{(\w+)", (ROOT / "docker-compose.yml").read_text())),
    "The settings file": defaults_of(FileSettings),
    "Declared suites": defaults_of(Declaration),
    "Policy": defaults_of(Policy),
    "A project's stored settings": defaults_of(ProjectSettings),
    "The action's inputs": action_inputs(),
}


@pytest.mark.parametrize("heading", SETTINGS)
def test_each_setting_is_documented_with_its_default_and_no_other_is(documented, heading):
    assert sorted(documented[heading]) == sorted(SETTINGS[heading])
    for name, default in SETTINGS[heading].items():
        if default not in (None, "", [], {}):
            assert f"`{default if isinstance(default, str) else json.dumps(default)}`" in documented[heading][name], (
                name
            )


def test_each_variable_that_the_code_reads_is_documented_and_no_other_is(documented):
    read = {term.split()[-1] for term in interfaces.of_variables() if "PACELINE_" in term}
    assert {name for names in documented.values() for name in names if name.startswith("PACELINE_")} == read
