"""Complete JSON documents that GitHub's published schemas accept, from the few fields that a test cares about."""

import datetime
import types
import typing

from githubkit.utils import UNSET
from githubkit_schemas.latest import models
from pydantic import BaseModel

_ABSENT = object()
_NOTHING = (type(None), typing.Literal[UNSET])
_PLAIN = {str: "x", int: 1, float: 1, bool: False, datetime.datetime: "2025-01-01T00:00:00Z", type(None): None}


def validate(schema: str, document: dict) -> dict:
    getattr(models, schema).model_validate(document)
    return document


def complete(schema: str, **fields) -> dict:
    return validate(schema, _filled(getattr(models, schema), fields))


def _filled(kind, given=_ABSENT):
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if given is not _ABSENT and not isinstance(given, dict | list):
        return given
    if origin is typing.Annotated:
        return _filled(arguments[0], given)
    if origin in (typing.Union, types.UnionType):
        if given is _ABSENT and type(None) in arguments:
            return None
        return _filled(next(each for each in arguments if each not in _NOTHING), given)
    if origin is typing.Literal:
        return arguments[0]
    if origin is list:
        return [] if given is _ABSENT else [_filled(arguments[0], item) for item in given]
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return _filled_model(kind, {} if given is _ABSENT else given)
    return _PLAIN.get(kind, {}) if given is _ABSENT else given


def _filled_model(model, given):
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    # The schemas accept unknown keys, so a field that GitHub does not have would otherwise go unnoticed.
    assert given.keys() <= fields.keys() or model.model_config.get("extra") == "allow", (model, given)
    wanted = {name: field for name, field in fields.items() if name in given or field.is_required()}
    return given | {name: _filled(field.annotation, given.get(name, _ABSENT)) for name, field in wanted.items()}
