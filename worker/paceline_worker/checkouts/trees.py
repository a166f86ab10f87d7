"""Copies a commit's files, or the working tree's, out of a repository without changing its tree, index or refs."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from paceline_worker import git

_SUBMODULE = b"160000"


def export_commit(repository: Path, sha: str, target: Path, note: Callable[[str], None]) -> None:
    """Copy a commit's files out of a working tree's top or a bare repository, with the submodules that it has."""
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        index = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
        whole = ("-c", "core.sparseCheckout=false", f"--work-tree={target}")
        git.run(repository, *whole, "read-tree", "--reset", "-u", sha, variables=index)
        entries = git.run(repository, "ls-files", "--stage", "-z", variables=index)
    for name, own_sha in submodules(entries):
        if (repository / name / ".git").exists():
            export_commit(repository / name, own_sha, target / name, note)
        else:
            note(f"The submodule {name} is left empty: only a clone that has it checked out can supply it.")


def submodules(index: bytes) -> Iterator[tuple[str, str]]:
    """The path and the commit of each submodule, from what `git ls-files --stage -z` prints."""
    for entry in index.split(b"\0"):
        if entry.startswith(_SUBMODULE):
            fields, _, name = os.fsdecode(entry).partition("\t")
            yield name, fields.split()[1]


def has_changes(tree: Path) -> bool:
    """Whether the working tree differs from HEAD, untracked files included."""
    return bool(git.run(tree, "status", "--porcelain", "--untracked-files=normal"))


def export_working_tree(tree: Path, target: Path) -> str:
    """Copy what `git add --all` would see, and return a hash of the copy."""
    digest = hashlib.sha256()
    target.mkdir(parents=True, exist_ok=True)
    for name in sorted(_working_files(tree)):
        copy = target / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(tree / name, copy, follow_symlinks=False)
        digest.update(b"%b\0%o\0" % (bytes(name), copy.lstat().st_mode))
        if copy.is_symlink():
            digest.update(bytes(copy.readlink()))
        else:
            with copy.open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()


def _working_files(tree: Path) -> Iterator[Path]:
    listing = git.run(tree, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    names = {Path(os.fsdecode(name)) for name in listing.split(b"\0") if name}
    environments = {name.parent for name in names if name.name == "pyvenv.cfg"} - {Path()}  # That nobody ignored.
    for name in names:
        path = tree / name
        if not environments.isdisjoint(name.parents) or not names.isdisjoint(name.parents):
            continue  # The latter was a folder, and is now a link.
        if path.is_symlink() or path.is_file():
            yield name
        elif (path / ".git").exists():
            yield from (name / inner for inner in _working_files(path))
