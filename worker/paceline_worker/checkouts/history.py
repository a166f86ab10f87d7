"""Gives a copied checkout its git history, since builds and imports ask git for the version.

The copy gets a small repository of its own, which borrows the original's objects. It has no remotes or settings.
"""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from paceline_worker import git
from paceline_worker.checkouts.trees import submodules
from paceline_worker.git import Repository

_ALTERNATES = Path(".git/objects/info/alternates")


def attach_history(repository: Path, sha: str, copy: Path) -> None:
    """Make `copy` a working tree at this commit of `repository`, with the tags that lead up to it."""
    asked = git.run(repository, "rev-parse", "--show-object-format", "--git-path", "objects", "--git-path", "shallow")
    object_format, objects, shallow = os.fsdecode(asked).splitlines()
    git.run(copy, "init", "--quiet", "--template=", f"--object-format={object_format}")
    (copy / _ALTERNATES).write_bytes(bytes((repository / objects).resolve()) + b"\n")
    if (repository / shallow).exists():
        shutil.copy(repository / shallow, copy / ".git/shallow")
    tags = git.run(
        repository, "for-each-ref", f"--merged={sha}", "--format=create %(refname) %(objectname)", "refs/tags"
    )
    git.run(copy, "update-ref", "--stdin", stdin=tags)
    git.run(copy, "update-ref", "--no-deref", "HEAD", sha)
    git.run(copy, "read-tree", sha)
    for name, own_sha in submodules(git.run(copy, "ls-files", "--stage", "-z")):
        has_commit = (repository / name / ".git").exists() and Repository(repository / name).resolve(own_sha)
        if has_commit and (copy / name).is_dir():
            attach_history(repository / name, own_sha, copy / name)


def stop_borrowing(copy: Path) -> None:
    """Make the history fit to send to another host: its commits and tags, and no file's content."""
    for tree in _trees_with_history(copy):
        commits = git.run(tree, "rev-list", "--objects", "--filter=tree:0", "--all", "HEAD")
        folders = git.run(tree, "rev-list", "--objects", "--filter=blob:none", "--no-walk", "HEAD")
        git.run(tree, "pack-objects", "--quiet", ".git/objects/pack/pack", stdin=commits + folders)
        (tree / _ALTERNATES).unlink()
        (tree / ".git/refs/.keep").touch()  # git needs this folder, and only files are sent.


def _trees_with_history(copy: Path) -> Iterator[Path]:
    if (copy / _ALTERNATES).exists():
        for name, _ in submodules(git.run(copy, "ls-files", "--stage", "-z")):
            yield from _trees_with_history(copy / name)
        yield copy
