"""What programs can rely on (routes, commands and Python calls) as flat terms, and which changes to them break one."""

import importlib
import inspect
import pkgutil
from collections.abc import Iterator

import click

from paceline.cli import cli

PUBLIC_MODULES = ["paceline"]

_FLOORS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "min")
_CEILINGS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties", "max")


def of_api(description):
    """For each operation, input and output field: its types, values, default, bounds and whether it is required."""
    terms = {}
    for path, operations in description["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {path}"
            terms[route] = {}
            for parameter in operation.get("parameters", []):
                place = f"{route} takes {parameter['in']}.{parameter['name']}"
                terms |= fields_of(description, place, parameter["schema"], parameter.get("required", False))
            for media, body in operation.get("requestBody", {}).get("content", {}).items():
                terms |= fields_of(description, f"{route} takes {media}", body.get("schema", {}), True)
            for status, reply in operation["responses"].items():
                terms[f"{route} answers {status}"] = {}
                for media, body in reply.get("content", {}).items() if status.startswith("2") else ():
                    terms |= fields_of(description, f"{route} answers {status} {media}", body.get("schema", {}), True)
    problem = {"$ref": "#/components/schemas/Problem"}
    return terms | fields_of(description, "every route answers problem", problem, True)


def fields_of(description, place, schema, required):
    options = list(_options(description, schema))
    term = {"types": sorted({option.get("type", "any") for option in options}), "required": required}
    if values := [
        value for option in options for value in option.get("enum", [option["const"]] if "const" in option else [])
    ]:
        term["values"] = values
    term |= {
        key: each[key]
        for each in (*options, schema)
        for key in ("default", "pattern", *_FLOORS, *_CEILINGS)
        if key in each
    }
    terms = {place: term}
    for option in options:
        for name, field in option.get("properties", {}).items():
            terms |= fields_of(description, f"{place}.{name}", field, name in option.get("required", ()))
        for suffix, key in (("[]", "items"), ("{}", "additionalProperties")):
            if isinstance(option.get(key), dict):
                terms |= fields_of(description, place + suffix, option[key], False)
    return terms


def _options(description, schema):
    if "$ref" in schema:
        yield from _options(description, description["components"]["schemas"][schema["$ref"].rpartition("/")[2]])
    elif alternatives := schema.get("anyOf") or schema.get("oneOf"):
        for alternative in alternatives:
            yield from _options(description, alternative)
    else:
        yield schema


def commands(command=cli, context=None, name="paceline") -> Iterator[click.Context]:
    """A context for each command, groups included, in the order of the help."""
    context = click.Context(command, context, name, terminal_width=116, **command.context_settings)
    yield context
    for below in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from commands(command.get_command(context, below), context, below)


def of_commands():
    terms = {}
    for context in commands():
        terms[context.command_path] = {}
        arguments = [each for each in context.command.params if isinstance(each, click.Argument)]
        for parameter in context.command.params:
            info = parameter.to_info_dict()
            kind = info["type"]
            term = {
                "types": [kind["name"].removesuffix(" range")],
                "required": info["required"],
                "count": info["nargs"],
            }
            term |= {key: kind[key] for key in ("min", "max") if kind.get(key) is not None}
            term |= {"values": list(kind["choices"])} if "choices" in kind else {}
            term |= {key: info[key] for key in ("default", "envvar") if isinstance(info[key], str | int | float)}
            names = [f"argument {arguments.index(parameter) + 1}"] if parameter in arguments else info["opts"]
            terms |= {f"{context.command_path} takes {name}": term for name in names}
    return terms


def of_python():
    modules = map(importlib.import_module, PUBLIC_MODULES)
    return of_calls(f"{module.__name__}.{name}" for module in modules for name in module.__all__)


def of_calls(dotted_names):
    terms = {}
    for place in dotted_names:
        terms[place] = {}
        for position, parameter in enumerate(inspect.signature(pkgutil.resolve_name(place)).parameters.values()):
            variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
            term = {"required": parameter.default is parameter.empty and not variadic}
            if parameter.default is not parameter.empty:
                term["default"] = repr(parameter.default)
            if parameter.kind not in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD):
                term["position"] = position
            terms[f"{place} takes {parameter.name}"] = term
    return terms


def breaks(released, current) -> Iterator[str]:
    """Every way in which a program written against `released` could fail on `current`."""
    for place, before in released.items():
        if place not in current:
            yield f"{place}: removed"
        else:
            changes = _input_breaks if " takes " in place else _output_breaks
            yield from (f"{place}: {change}" for change in changes(before, current[place]))
    for place, term in current.items():
        owner, takes, field = place.partition(" takes ")
        outer = f"{owner} takes {field.rpartition('.')[0]}"
        inside_new_field = outer in current and outer not in released
        if takes and place not in released and term["required"] and owner in released and not inside_new_field:
            yield f"{place}: newly required"


def _input_breaks(before, now):
    if not set(before.get("types", ())) <= set(now.get("types", ())):
        yield "takes fewer types"
    if "values" in now and not all(value in now["values"] for value in before.get("values", [object()])):
        yield "takes fewer values"
    if now["required"] and not before["required"]:
        yield "newly required"
    yield from (
        f"another {key}"
        for key in ("default", "count", "envvar", "position")
        if key in before and before[key] != now.get(key)
    )
    if "pattern" in now and now["pattern"] != before.get("pattern"):
        yield "another pattern"
    yield from (f"a higher {key}" for key in _FLOORS if key in now and now[key] > before.get(key, -float("inf")))
    yield from (f"a lower {key}" for key in _CEILINGS if key in now and now[key] < before.get(key, float("inf")))


def _output_breaks(before, now):
    if not set(now.get("types", ())) <= set(before.get("types", ())):
        yield "may be of another type"
    if before.get("required") and not now["required"]:
        yield "may be absent"
    if not all(value in now.get("values", ()) for value in before.get("values", ())):
        yield "lost a value"
