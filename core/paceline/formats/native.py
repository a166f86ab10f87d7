"""Paceline's own result file. It is held to the wire schema, as the service holds a run."""

from pydantic import ValidationError

from paceline.errors import PacelineError, first_problem
from paceline.formats.collector import chosen_direction, renamed
from paceline.formats.fields import as_list, as_object
from paceline.formats.options import ReadOptions
from paceline.formats.source import Source
from paceline.wire import ResultFile


def recognises(source: Source) -> bool:
    document = as_object(source.json)
    if not isinstance(document.get("results"), list) or "schema_version" in document:
        return False
    rows = [as_object(row) for row in as_list(document["results"])]
    return "format" in document or not any("command" in row for row in rows)


def read(source: Source, options: ReadOptions) -> ResultFile:
    if as_object(source.json).get("results") == []:
        raise PacelineError("the file holds no benchmark results")
    try:
        file = ResultFile.model_validate(source.json)
        if not (options.better or options.renames):
            return file
        for result in file.results:
            result.name = renamed(result.name, options)
            result.better = chosen_direction(options, result.name, result.metric, result.unit) or result.better
        return ResultFile.model_validate(file.model_dump(exclude_unset=True))
    except ValidationError as error:
        raise PacelineError(first_problem(error)) from None
