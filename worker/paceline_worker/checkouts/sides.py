"""The versions of a project that are measured: revisions and the working tree, copied out of their repository."""

import contextlib
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from paceline.errors import PacelineError
from paceline.text import short_sha
from paceline.wire import Commit
from paceline_worker.checkouts import trees
from paceline_worker.checkouts.history import attach_history
from paceline_worker.git import Repository


@dataclass(frozen=True)
class Side:
    """One version of the code: a checkout, an interpreter, or both. The default is whatever is installed here."""

    folder: Path | None = None  # The checkout, unbuilt. Measuring works on a copy, unless it is `in_place`.
    commit: Commit | None = None
    python: str = sys.executable
    origin: Path | None = None  # The working tree it came from, at which an editable install may point.
    uncommitted: bool = False  # Then `commit` is a label made from the files, and its parent is git's HEAD.
    in_place: bool = False  # The folder is built and measured where it is.
    key: str = ""  # Equal for equal checkouts, which then share their builds.

    @property
    def name(self) -> str:
        return short_sha(self.commit.sha) if self.commit else "the working tree"


def find_commit(repository: Path, revision: str) -> Commit:
    git = Repository(repository)
    if commit := git.commit(revision):
        return commit
    raise PacelineError(
        git.complaint() or f"git finds no commit {revision!r} in {repository.resolve()}: check the name, or fetch it"
    )


@contextlib.contextmanager
def revision_side(repository: Path, revision: str, note: Callable[[str], None]) -> Iterator[Side]:
    """A revision of the working tree that holds `repository`, or of that bare repository."""
    commit, top = find_commit(repository, revision), Repository(repository).top()
    source = top or repository.resolve()
    with _scratch() as folder:
        trees.export_commit(source, commit.sha, folder, note)
        attach_history(source, commit.sha, folder)
        yield Side(folder, commit, origin=top, key=f"{source} {commit.sha}")


@contextlib.contextmanager
def working_tree_side(repository: Path, note: Callable[[str], None]) -> Iterator[Side]:
    """A copy of the files as they are now, with the untracked ones that git does not ignore."""
    head = find_commit(repository, "HEAD")
    if not (top := Repository(repository).top()):
        raise PacelineError(f"{repository.resolve()} is a bare repository, with no working tree to measure")
    if not trees.has_changes(top):
        with revision_side(top, head.sha, note) as side:
            yield side
        return
    with _scratch() as folder:
        content = head.sha + trees.export_working_tree(top, folder)
        attach_history(top, head.sha, folder)
        label = f"uncommitted-{sha256(content.encode()).hexdigest()[:10]}"
        commit = Commit(sha=label, parents=[head.sha], ancestors=head.lineage, title="Uncommitted changes")
        yield Side(folder, commit, origin=top, uncommitted=True, key=f"{top} {label}")


@contextlib.contextmanager
def _scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="paceline-") as folder:
        yield Path(folder).resolve() / "tree"
