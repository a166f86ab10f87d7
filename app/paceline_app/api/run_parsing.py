"""A run from an upload's JSON. A large one is parsed a few results at a time, and only as far as its first mistake."""

import codecs
import os
import re
from collections.abc import Iterator
from typing import IO

import numpy as np
from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json

from paceline.wire import Result, Run
from paceline_app.api.json_limits import CLOSE, COMMA, OPEN, check_count, marks_of
from paceline_app.errors import InvalidError
from paceline_app.store.catalog import MAX_STREAM_SERIES

MAX_PART_STRUCTURES = 50_000

_PIECE_BYTES = 2**17
_RESULTS = TypeAdapter(list[Result])
_STAND_IN = b'{"name": "_", "error": "_"}'
_RESULTS_KEY = re.compile(rb'[{,]\s*"results"\s*:\s*\[\Z')
_KEY_REACH = 4096


def parse_run(file: IO[bytes]) -> Run:
    try:
        if file.seek(0, os.SEEK_END) > _PIECE_BYTES and (cuts := _cuts(file)):
            return _in_pieces(file, cuts)
        for _ in marks_of(file, MAX_PART_STRUCTURES):
            continue
        return Run.model_validate_json(_read(file, 0).removeprefix(codecs.BOM_UTF8))
    except ValidationError as error:
        raise InvalidError.from_validation(error.errors(include_url=False, include_input=False)) from None


def _read(file: IO[bytes], start: int, end: int | None = None) -> bytes:
    resume = file.tell()
    file.seek(start)
    text = file.read(-1 if end is None else end - start)
    file.seek(resume)
    return text


def _cuts(file: IO[bytes]) -> list[int]:
    """Where the list of results opens, where its commas are, and where it closes. Empty if there is no such list."""
    cuts: list[int] = []
    is_open = False
    total = at_cut = within = 0  # Structures: so far, at the last cut, and in all finished results.
    for marks in marks_of(file):
        counts = marks.structures.cumsum() + total
        total = int(counts[-1])
        outer = np.flatnonzero(marks.depths <= 2)
        columns = (column[outer].tolist() for column in (*marks, counts))
        for position, kind, depth, count in zip(*columns, strict=True):
            if is_open and (kind, depth) in ((COMMA, 2), (CLOSE, 1)):
                _check_part(count - at_cut, f"results[{len(cuts) - 1}]")
                check_count(len(cuts), MAX_STREAM_SERIES, "results in one run; split it into suites", "results")
                cuts.append(position)
                is_open, at_cut, within = kind == COMMA, count, within + count - at_cut
            elif not cuts and (kind, depth) == (OPEN, 2) and _opens_results(file, position):
                cuts, is_open, at_cut = [position], True, count
        if not is_open:
            _check_part(total - within, "body")
    if is_open:
        raise InvalidError.at("body", "Invalid JSON: the list of results is cut off")
    return cuts


def _check_part(structures: int, field: str) -> None:
    check_count(structures, MAX_PART_STRUCTURES, "objects, lists and fields in one result, or outside them", field)


def _opens_results(file: IO[bytes], position: int) -> bool:
    return bool(_RESULTS_KEY.search(_read(file, max(0, position - _KEY_REACH), position + 1)))


def _in_pieces(file: IO[bytes], cuts: list[int]) -> Run:
    rest = _read(file, 0, cuts[0] + 1).removeprefix(codecs.BOM_UTF8) + _STAND_IN + _read(file, cuts[-1])
    described = Run.model_validate_json(rest)
    if described.results != [Result.model_validate(from_json(_STAND_IN))]:
        raise InvalidError.at("results", "is given twice")
    return Run.model_validate(dict(described) | {"results": list(_results(file, cuts))})


def _results(file: IO[bytes], cuts: list[int]) -> Iterator[Result]:
    first = 0
    for last, end in enumerate(cuts[1:], 1):
        if end - cuts[first] < _PIECE_BYTES and end != cuts[-1]:
            continue
        try:
            piece = _RESULTS.validate_json(b"[%b]" % _read(file, cuts[first] + 1, end))
        except ValidationError as error:
            raise _placed(error, first) from None
        if len(piece) < last - first:
            raise InvalidError.at(f"results[{first}]", "Invalid JSON: expected a result")
        yield from piece
        first = last


def _placed(error: ValidationError, first: int) -> InvalidError:
    """The error of a piece that begins with the result at `first`."""
    problems = error.errors(include_url=False, include_input=False)
    for problem in problems:
        if problem["loc"]:
            problem["loc"] = ("results", first + int(problem["loc"][0]), *problem["loc"][1:])
        else:
            problem["msg"] += f", counting from results[{first}]"
    return InvalidError.from_validation(problems)
