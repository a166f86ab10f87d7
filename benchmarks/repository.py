"""Scratch repositories for `paceline ab` to measure."""

import subprocess
from pathlib import Path

_IDENTITY = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.org")


def commit_all(folder: Path, title: str) -> None:
    """Commit the folder as it is, making it a repository if it is none."""
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", title]):
        subprocess.run(["git", *_IDENTITY, *arguments], cwd=folder, check=True, capture_output=True)
