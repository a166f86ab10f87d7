"""Copies a commit's files, or the working tree's, out of a repository without changing its tree, index or refs."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from paceline.errors import PacelineError
from paceline_worker.display.terminal import note

_SUBMODULE = b"160000"
# Each of these would write in the repository, or leave files out.
_PLAIN = ("core.splitIndex=false", "core.sparseCheckout=false", "core.fsmonitor=false", "submodule.recurse=false")
# A git hook is given these, and they would turn a submodule's commands on the outer repository.
_LOCATING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")


def working_tree(folder: Path) -> Path | None:
    """The top of the working tree that holds `folder`; None in a bare repository."""
    if _git(folder, "rev-parse", "--is-inside-work-tree").strip() != b"true":
        return None
    return Path(os.fsdecode(_git(folder, "rev-parse", "--show-toplevel").removesuffix(b"\n"))).resolve()


def export_commit(repository: Path, sha: str, target: Path) -> None:
    """`repository` is the top of a working tree, or a bare one. Submodules come too, where it has them checked out."""
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        index = Path(scratch, "index")
        _git(repository, f"--work-tree={target}", "read-tree", "--reset", "-u", sha, index=index)
        entries = _git(repository, "ls-files", "--stage", "-z", index=index).split(b"\0")
    for entry in entries:
        if entry.startswith(_SUBMODULE):
            fields, _, name = os.fsdecode(entry).partition("\t")
            if (repository / name / ".git").exists():
                export_commit(repository / name, fields.split()[1], target / name)
            else:
                note(f"The submodule {name} is left empty: only a clone that has it checked out can supply it.")


def has_changes(tree: Path) -> bool:
    """Whether the working tree differs from HEAD, untracked files included."""
    return bool(_git(tree, "status", "--porcelain", "--untracked-files=normal"))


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
    listing = _git(tree, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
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


def _git(folder: Path, *arguments: str, index: Path | None = None) -> bytes:
    environment = {name: value for name, value in os.environ.items() if name not in _LOCATING}
    environment |= {"GIT_OPTIONAL_LOCKS": "0"} | ({"GIT_INDEX_FILE": str(index)} if index else {})
    settings = [word for setting in (*_PLAIN, f"core.hooksPath={os.devnull}") for word in ("-c", setting)]
    done = subprocess.run(
        ["git", *settings, *arguments], cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True
    )
    if done.returncode:
        raise PacelineError(f"git cannot read {folder}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout
