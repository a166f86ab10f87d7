"""Small result files of each tool, and short ways to read them."""

import json
from pathlib import Path

from hypothesis import strategies as st

from paceline.formats import ReadOptions, read

FILES = Path(__file__).parents[1] / "core" / "formats" / "files"
SAMPLES = sorted(path.name for path in FILES.iterdir())
ODD_VALUES = st.sampled_from(
    [
        None,
        True,
        0,
        -1,
        1e99,
        1e308,
        10**400,
        float("nan"),
        "",
        "x",
        "\0",
        "\ud800",
        "a" * 5000,
        [],
        {},
        [[]],
        [None],
        [{}],
    ]
)


def places(node):
    """Every (container, key) in a JSON value."""
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list):
            yield from places(child)


def sample(name):
    return (FILES / name).read_bytes()


def reading(content, **options):
    """Read bytes, text, or anything else as JSON."""
    if not isinstance(content, bytes):
        content = (content if isinstance(content, str) else json.dumps(content)).encode()
    return read(content, "results", ReadOptions(**options))


def results(content, **options):
    """By identity, as it is printed."""
    return {str(result.identity): result for result in reading(content, **options).file.results}


def values(content, **options):
    return {name: result.value for name, result in results(content, **options).items()}


def errors(content, **options):
    return {name: result.error for name, result in results(content, **options).items() if result.error}


def notes(content, **options):
    return "\n".join(reading(content, **options).notes)
