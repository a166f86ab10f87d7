"""Makes a benchmark's error fit to store and to publish."""

import re
from pathlib import Path

from paceline.wire import MAX_ERROR

_CUT = "\n[…]\n"
_INSTALLED = re.compile(r'(?<=File ")[^"\n]*/(?:(?:site|dist)-packages|lib/python3[\d.]*)/')
# The stack that Python prints on a crash goes on into our own frames, and then lists every extension module.
_CLUTTER = re.compile(
    r'^  File "[^"\n]*/(?:timeit|python/child/\w+)\.py", line \d+ in .*\n(?:  File .*\n)*'
    r"|^\nExtension modules: .*\n",
    re.MULTILINE,
)


def publishable(error: str, *folders: Path) -> str:
    """Paths become relative to the first of `folders` that holds them, and none names the user's home."""
    error = _INSTALLED.sub("", _CLUTTER.sub("", error))
    for folder, short in (*((folder, "") for folder in folders), (Path.home(), "~/")):
        if folder != folder.parent:
            error = re.sub(rf"(?<![\w/]){re.escape(str(folder))}/", short, error)
    error = error.replace("\0", "\\0").encode(errors="backslashreplace").decode()
    kept = (MAX_ERROR - len(_CUT)) // 2
    return error if len(error) <= MAX_ERROR else error[:kept] + _CUT + error[-kept:]
