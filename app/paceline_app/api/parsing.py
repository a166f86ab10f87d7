"""Parsing the JSON of a request's body within the limits on its size and shape.

Parsed, a text can take a hundred times its size in memory, so its parts are counted before anything is built.
"""

import codecs
import io
from typing import IO, Any

import ijson
from pydantic import ValidationError
from pydantic_core import from_json

from paceline.formats.source import MAX_NESTING
from paceline.wire import Result, Run
from paceline_app.errors import InvalidError, TooLargeError
from paceline_app.store.series_limits import MAX_STREAM_SERIES

# A structure is an object, a list or a field.
MAX_VALUES = 4_000_000
MAX_STRUCTURES = 1_500_000
MAX_PART_STRUCTURES = 50_000  # In one result of a run, and in all of the run outside its results.

_FEW_RESULTS = 5000
_CONTAINERS = frozenset((dict, list))


def parse_json(text: bytes, most_structures: int) -> Any:
    """The document in `text`, unless it has too many parts or is nested too deeply."""
    document = _parse(text, most_structures)
    _count_structures(document)
    return document


def parse_run(file: IO[bytes]) -> Run:
    """The run in an upload. One with many parts is validated a result at a time, up to its first mistake."""
    document = _parse(file.read().removeprefix(codecs.BOM_UTF8), MAX_STRUCTURES)
    structures = _count_structures(document)
    results = document.get("results") if isinstance(document, dict) else None
    if not isinstance(results, list):
        _check_part(document, "body")
    elif structures > MAX_PART_STRUCTURES or len(results) > _FEW_RESULTS:
        _check_part(document | {"results": []}, "body")
        _validate_one_by_one(results)
    try:
        return Run.model_validate(document)
    except ValidationError as error:
        raise InvalidError.from_validation(error.errors(include_url=False, include_input=False)) from None


def check_count(count: int, limit: int, what: str, field: str = "body") -> None:
    if count > limit:
        raise TooLargeError.at(field, f"more than the limit of {limit:,} {what}")


def _parse(text: bytes, most_structures: int) -> Any:
    # Counting punctuation is quick, and can only err upwards, by what is inside strings.
    if text.count(b",") >= MAX_VALUES or sum(map(text.count, b"[{:")) > most_structures:
        _check_exact_counts(text, most_structures)
    try:
        return from_json(text)
    except ValueError as error:
        if "recursion limit" in str(error):  # The parser's own limit lies above ours.
            raise _too_deep() from None
        raise InvalidError.at("body", f"Invalid JSON: {error}") from None


def _check_exact_counts(text: bytes, most_structures: int) -> None:
    """Read `text` as a stream of tokens, and raise as soon as it passes a limit."""
    values = structures = depth = 0
    try:
        for token, _ in ijson.basic_parse(io.BytesIO(text)):
            if token in ("start_map", "start_array"):
                structures += 1
                depth += 1
            elif token in ("end_map", "end_array"):
                depth -= 1
            elif token == "map_key":
                structures += 1
            else:
                values += 1
            if depth > MAX_NESTING or values > MAX_VALUES or structures > most_structures:
                break
    except (ijson.JSONError, ValueError, ArithmeticError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise InvalidError.at("body", f"Invalid JSON: {cause}") from None
    if depth > MAX_NESTING:
        raise _too_deep()
    check_count(values, MAX_VALUES, "samples and other values")
    check_count(structures, most_structures, "objects, lists and fields")


def _count_structures(document: Any) -> int:
    """How many structures a parsed document has. Raises if it is nested too deeply."""
    count = 0
    level = [document] if type(document) in _CONTAINERS else []
    for _ in range(MAX_NESTING):
        children: list[Any] = []
        for container in level:
            if type(container) is dict:
                count += 1 + len(container)
                children += [child for child in container.values() if type(child) in _CONTAINERS]
            else:
                count += 1
                if not _CONTAINERS.isdisjoint(map(type, container)):  # Most lists hold only samples.
                    children += [child for child in container if type(child) in _CONTAINERS]
        if not children:
            return count
        level = children
    raise _too_deep()


def _too_deep() -> InvalidError:
    return InvalidError.at("body", f"nested deeper than the limit of {MAX_NESTING} levels")


def _validate_one_by_one(results: list[Any]) -> None:
    """Replace each result by its model. Validated all at once, they could give a million errors."""
    check_count(len(results), MAX_STREAM_SERIES, "results in one run; split it into suites", "results")
    for index, result in enumerate(results):
        _check_part(result, f"results[{index}]")
        try:
            results[index] = Result.model_validate(result)
        except ValidationError as error:
            problems = error.errors(include_url=False, include_input=False)
            for problem in problems:
                problem["loc"] = ("results", index, *problem["loc"])
            raise InvalidError.from_validation(problems) from None


def _check_part(part: Any, field: str) -> None:
    what = "objects, lists and fields in one result, or outside them"
    check_count(_count_structures(part), MAX_PART_STRUCTURES, what, field)
