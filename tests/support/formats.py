"""Small result files of each tool, and short ways to read them."""

import json
from pathlib import Path

from paceline.formats import ReadOptions, read

FILES = Path(__file__).parents[1] / "core" / "formats" / "files"
SAMPLES = sorted(path.name for path in FILES.iterdir())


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


def notes(content, **options):
    return "\n".join(reading(content, **options).notes)
