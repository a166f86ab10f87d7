"""A file's bytes as text, as log lines or as JSON, however it was saved."""

import gzip
import io
import json
import math
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import charset_normalizer

from paceline.errors import PacelineError
from paceline.files import is_gzip
from paceline.formats.crashes import Crash, find_crashes

MAX_NESTING = 100

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_PICKLE_START = re.compile(rb"\x80[\x02-\x05]|(?:\(lp0\n|\]q\x00\(?)?c(?:copy_reg|_codecs)\n")
_LONE_NUL = re.compile(r"\x00(?<!\x00\x00)(?!\x00)")  # UTF-16 without a byte-order mark has one beside each letter.
_COLOUR = re.compile(r"\x1b(?:\[[0-9;?]{0,40}[A-Za-z]|\(B)")
_STAMP = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?"
_LOG_PREFIX = re.compile(
    r"^(?:[^\t\n]{1,200}\t[^\t\n]{1,200}\t)?\ufeff?"  # The job and step that `gh run view --log` adds.
    rf"(?:{_STAMP}(?: [0-9a-f]{{2}}[OE][ +]| |$)|\[(?:{_STAMP}|\d\d:\d\d:\d\d(?:\.\d{{1,9}})?)\] ?|\d\d:\d\d:\d\d "
    r"|#\d{1,3} \d{1,5}\.\d{1,3} )",  # The step and its seconds in `docker build`.
    re.MULTILINE,
)
_JSON_START = re.compile(r'^[ \t]*(?:\{\s*(?:["}]|\Z)|\[\s*(?:[{\[\]]|\Z))', re.MULTILINE)
_OBJECT_START = re.compile(r'^[ \t]*\{(?=\s{0,200}(?:"|\Z))', re.MULTILINE)
_C_NON_FINITE = re.compile(r"(?<=: )(?:-?nan(?:\(ind\))?|-NaN|-?inf)(?=,?$)", re.MULTILINE)
_SPACE = re.compile(r"[\s\x00\x1a]*")
_UNFINISHED_TOKEN = re.compile(r"[\w.+\\-]{0,12}[\s\x00]*\Z")


def decompress(data: bytes, max_bytes: int) -> bytes:
    """`data`, unpacked if it is gzip. Raises if that is larger than `max_bytes`."""
    if is_gzip(data):
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(max_bytes + 1)
        except EOFError:
            raise PacelineError(f"the gzip data is cut off after {len(data):,} bytes") from None
        except (OSError, zlib.error) as error:
            raise PacelineError(f"the gzip data is damaged: {error}") from None
    if len(data) > max_bytes:
        raise PacelineError(f"the file is larger than the limit of {max_bytes:,} bytes")
    return data


def is_pickle(data: bytes) -> bool:
    return bool(_PICKLE_START.match(data))


def decode(data: bytes) -> "Source":
    """The file as text, with `\\n` for every kind of line end, and without colour codes and lone NULs."""
    if data.startswith(b"PK\x03\x04"):
        raise PacelineError(
            "this is a zip archive: unpack it, or save a sheet as CSV and Measurements with pickle.dump"
        )
    # Figures and symbols do not look like a language, so scoring them as one takes UTF-8's `μs` for Windows-1252.
    # With next to no sample and no threshold, the first encoding that fits all of the bytes wins.
    match = charset_normalizer.from_bytes(
        data, cp_isolation=_ENCODINGS, steps=1, chunk_size=1, threshold=math.inf, preemptive_behaviour=False
    ).best()
    if match is None:
        raise PacelineError("this is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
    text = _LONE_NUL.sub("", str(match)).lstrip("\ufeff")
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return Source(_COLOUR.sub("", text), is_unicode=match.encoding.startswith("utf"))


class Source:
    """The views of one file that readers choose from. Each is worked out at most once."""

    def __init__(self, text: str, *, is_unicode: bool = True) -> None:
        self.text = text
        self.is_unicode = is_unicode

    @cached_property
    def log(self) -> str:
        """The text without the time stamps that CI systems put before each line."""
        text = _LOG_PREFIX.sub("", self.text).replace("\xa0", " ")
        return text.replace("Âµs", "µs")  # One stray byte in a log makes all of it read as Windows-1252.

    @cached_property
    def lines(self) -> list[str]:
        return self.log.split("\n")

    @cached_property
    def crashes(self) -> list[Crash]:
        """What the log says of processes that died, and of commands that failed."""
        text = self.text.strip()
        is_all_json = text.startswith(("{", "[")) and text.endswith(("}", "]")) and self.json is not None
        return [] if is_all_json else list(find_crashes(self.lines))

    def without_crashes(self, text: str) -> str:
        """`text` or `log` with those lines left blank, so that none of them passes for a row of a table."""
        blank = {number for crash in self.crashes for number in crash.lines}
        return "\n".join("" if number in blank else line for number, line in enumerate(text.split("\n"), 1))

    def json_objects(self) -> Iterator[dict[str, Any]]:
        """The JSON objects that begin a line, for tools that print them among other output."""
        position = 0
        while start := _OBJECT_START.search(self.log, position):
            with _json_errors():
                value, position = json.JSONDecoder(strict=False).raw_decode(self.log, start.end() - 1)
            _check_nesting([value])
            yield value

    def cut_off(self) -> PacelineError:
        """The error for output whose last line is a part of a result."""
        return PacelineError(f"the output is cut off in line {len(self.lines)}; did the tool finish writing it?")

    @property
    def json(self) -> object:
        """The JSON value, or None. Several values, as in JSON lines, are joined into one list."""
        return self._parsed[0]

    @property
    def json_problem(self) -> str | None:
        """Why a file that starts like JSON is not JSON."""
        return self._parsed[1]

    @cached_property
    def _parsed(self) -> tuple[object, str | None]:
        text = self.text if _JSON_START.match(self.text.lstrip()) else self.log
        if not (start := _JSON_START.search(text)):
            return None, None
        try:
            return parse_json(text, start.start()), None
        except PacelineError as error:
            return None, str(error)


def parse_json(text: str, start: int = 0) -> object:
    """The JSON from `start` on. Other output may follow it, as when a tool's stdout was saved."""
    with _json_errors():
        try:
            values = _json_values(text, start)
        except json.JSONDecodeError:
            values = _json_values(text[:start] + _C_NON_FINITE.sub("NaN", text[start:]), start)
    _check_nesting(values)
    if len(values) == 1:
        return values[0]
    return [item for value in values for item in (value if isinstance(value, list) else [value])]


@contextmanager
def _json_errors() -> Iterator[None]:
    try:
        yield
    except json.JSONDecodeError as error:
        raise PacelineError(_describe(error)) from None
    except RecursionError:
        raise _too_deep() from None
    except ValueError:
        raise PacelineError("the JSON holds a number with thousands of digits") from None


def _json_values(text: str, position: int) -> list[object]:
    decoder = json.JSONDecoder(strict=False)
    values: list[object] = []
    while True:
        position += len(match[0]) if (match := _SPACE.match(text, position)) else 0
        if values and not text.startswith(("{", "["), position):
            if text.startswith((",", "}", "]", '"'), position) or _JSON_START.search(text, position):
                raise json.JSONDecodeError("Unexpected text", text, position)
            return values
        value, position = decoder.raw_decode(text, position)
        values.append(value)


def _describe(error: json.JSONDecodeError) -> str:
    place = f"line {error.lineno}, column {error.colno}"
    if error.msg.startswith("Unterminated") or _UNFINISHED_TOKEN.match(error.doc[error.pos :].strip()):
        return f"the JSON is cut off at {place}; did the tool finish writing it?"
    return f"invalid JSON at {place}: {error.msg[0].lower()}{error.msg[1:]}"


def _check_nesting(level: list[object]) -> None:
    for _ in range(MAX_NESTING + 1):
        inner = [node.values() if isinstance(node, dict) else node for node in level if isinstance(node, dict | list)]
        if not inner:
            return
        level = [child for children in inner for child in children if type(child) is not float]
    raise _too_deep()


def _too_deep() -> PacelineError:
    return PacelineError(f"the JSON is nested deeper than the limit of {MAX_NESTING} levels")
