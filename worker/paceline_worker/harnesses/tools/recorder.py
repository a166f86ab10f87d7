"""Stands in for the executables that a build tool would run, and writes down how it would have run each.

Run as `recorder.py FOLDER keep|leave EXECUTABLE ARGUMENT...`. It keeps an executable that the tool is about to delete.
"""

import json
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path


def main(folder: str, mode: str, executable: str, *arguments: str) -> None:
    own = Path(tempfile.mkdtemp(prefix=f"{time.time_ns()}-", dir=folder))
    file = Path(executable).absolute()
    if mode == "keep":
        file = Path(shutil.copy(file, own))
    record = {"executable": str(file), "arguments": arguments, "cwd": str(Path.cwd()), "variables": dict(os.environ)}
    (own / "record.json").write_text(json.dumps(record))


if __name__ == "__main__":
    main(*sys.argv[1:])
