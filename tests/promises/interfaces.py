"""What users rely on beside routes and flags, as terms that `contract.breaks` can compare.

Variables and settings are in their deployments, pages' addresses in posted comments, the check's name in branch
protection, metrics in their alerts, and the API's component names in generated clients.
"""

import ast
import os
import re
import tempfile
from pathlib import Path
from unittest import mock

import yaml
from fastapi.routing import iter_route_contexts
from prometheus_client.parser import text_string_to_metric_families
from pydantic import BaseModel

import paceline_app.settings
import paceline_worker.settings
from paceline.forges import comment_marker
from paceline.forges.forge import CHECK_PREFIX
from tests.promises import contract
from tests.promises.references import api_description, application
from tests.support.runs import trunk_run

ROOT = Path(__file__).parents[2]
IN_THE_MANUAL = [
    "paceline.verdicts.judge",
    "paceline.verdicts.Judgement",
    "paceline.comparison.Row",
    "paceline.evidence.Evidence",
    "paceline.evidence.RunMatrix",
    "paceline.evidence.Series",
    "paceline.evidence.Acceptance",
    "paceline.stats.steps.find_changes",
    "paceline.stats.steps.Change",
    "paceline.stats.overall.overall_change",
]
_VARIABLE = re.compile(r"PACELINE_[A-Z_]*[A-Z]")


def current():
    """Every term that needs no running service."""
    components = {f"component {name}": {} for name in api_description()["components"]["schemas"]}
    forge = {f"comment starts with {comment_marker('PROJECT')}": {}, f"check is named {CHECK_PREFIX}PROJECT": {}}
    calls = contract.of_calls(IN_THE_MANUAL)
    return of_variables() | of_settings_file() | of_pages() | of_action() | forge | components | calls


def of_variables():
    names = {*_spelt_in_source(), *_naming_the_service()}
    names |= set(re.findall(r"\$\{(PACELINE_\w+)", (ROOT / "docker-compose.yml").read_text()))
    forge = next(context for context in contract.commands() if context.command_path == "paceline forge connect")
    names |= set(_VARIABLE.findall(forge.get_help()))  # Defaults that depend on the kind of forge.
    terms = {f"variable {name}": {} for name in sorted(names)}

    settings = paceline_app.settings.Settings
    terms["the service"] = {}
    for name, field in settings.model_fields.items():
        variable = (settings.model_config["env_prefix"] + name).upper()
        terms.pop(f"variable {variable}", None)
        terms[f"the service takes {variable}"] = {"required": field.is_required(), "default": field.default}
    return terms


def _spelt_in_source():
    """The variables whose name is a whole string in the code, as it is where one is read, and not in a message."""
    for package in ("core", "worker", "app"):
        for path in (ROOT / package).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.Constant) and isinstance(node.value, str) and _VARIABLE.fullmatch(node.value):
                    yield node.value


def _naming_the_service():
    values = {"url": "http://localhost:1", "project": "a-project", "token": "a-token"}
    with mock.patch.dict(os.environ, {f"PACELINE_{key.upper()}": value for key, value in values.items()}):
        service = paceline_worker.settings.find_service(paceline_worker.settings.FileSettings(), None, None, None)
    return [f"PACELINE_{key.upper()}" for key, value in values.items() if getattr(service, key, None) == value]


def of_settings_file(model=None):
    schema = (model or paceline_worker.settings.FileSettings).model_json_schema()
    description = {"components": {"schemas": schema.get("$defs", {})}}
    terms = contract.fields_of(description, "pyproject.toml takes tool.paceline", schema, False)
    for term in terms.values():
        # TOML has no null, and a table's default is the sum of its keys' defaults, to which more may be added.
        term["types"] = [kind for kind in term["types"] if kind != "null"]
        if term.get("default") is None or isinstance(term["default"], dict):
            term.pop("default", None)
    return {"pyproject.toml": {}} | terms


def of_pages():
    """Each address outside the API that can be opened, with its query's parameters."""
    terms = {}
    with tempfile.TemporaryDirectory() as folder:
        for route in iter_route_contexts(application(folder).routes):
            if "GET" in (route.methods or ()) and not route.path.startswith("/api/"):
                page = f"page {re.sub(r'{[^}]*}', '*', route.path)}"
                terms[page] = {}
                for name, required in _query_parameters(getattr(route, "dependant", None)):
                    terms[f"{page} takes {name}"] = {"required": required}
    return terms


def _query_parameters(dependant):
    for parameter in dependant.query_params if dependant else ():
        kind = parameter.field_info.annotation
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            yield from ((field.alias or name, field.is_required()) for name, field in kind.model_fields.items())
        else:
            yield parameter.alias, parameter.field_info.is_required()
    for inner in dependant.dependencies if dependant else ():
        yield from _query_parameters(inner)


def of_action():
    terms = {"the action": {}}
    for name, stated in yaml.safe_load((ROOT / "action.yml").read_text())["inputs"].items():
        default = {"default": stated["default"]} if "default" in stated else {}
        terms[f"the action takes {name}"] = {"required": stated.get("required", False)} | default
    # Left empty, it is decided in action.sh. For a workflow of 0.1.0, which has no `suites`, test_action.py holds it.
    terms["the action takes gate"]["default"] = terms["the action takes gate"]["default"] or "false"
    return terms


def of_metrics(server):
    """Each metric's type after an upload, and its labels if it has a sample at that moment."""
    server.project().upload(trunk_run(0, {"add": 1.0}))
    terms = {}
    for family in text_string_to_metric_families(server.http.get("/metrics").text):
        if family.name.startswith("paceline_") and not family.name.endswith("_created"):
            labels = {label for sample in family.samples for label in sample.labels}
            terms[f"metric {family.name}"] = {"types": [family.type]}
            terms[f"metric {family.name}"] |= {"values": sorted(labels)} if family.samples else {}
    return terms
