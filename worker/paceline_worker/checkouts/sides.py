"""Turns revisions of a repository into sides: checked out apart from the user's tree, built once, and cached."""

import contextlib
import hashlib
import json
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from paceline.errors import PacelineError
from paceline.text import short_sha
from paceline.wire import Commit
from paceline_worker.checkouts import trees
from paceline_worker.checkouts.build import Build
from paceline_worker.checkouts.cache import Cache
from paceline_worker.display import terminal
from paceline_worker.git import Repository
from paceline_worker.pairing.sides import Side


@dataclass(frozen=True)
class Checkouts:
    """A side's folder lasts until its `with` block ends. Entering one may raise `BuildError`."""

    repository: Path = Path()  # Any folder of a working tree, or a bare repository.
    build: Build | None = None
    python: str = sys.executable  # Builds and measures.
    cache: Cache = field(default_factory=Cache)
    note: Callable[[str], None] = terminal.note

    def commit(self, revision: str) -> Commit:
        git = Repository(self.repository)
        if commit := git.commit(revision):
            return commit
        raise PacelineError(
            git.complaint()
            or f"git finds no commit {revision!r} in {self.repository.resolve()}: check the name, or fetch it"
        )

    @contextlib.contextmanager
    def revision(self, revision: str) -> Iterator[Side]:
        commit = self.commit(revision)
        tree = trees.working_tree(self.repository)
        source = tree or self.repository.resolve()
        with self._built(commit.sha, lambda target: trees.export_commit(source, commit.sha, target)) as folder:
            yield Side(folder, commit, self.python, tree)

    @contextlib.contextmanager
    def working_tree(self) -> Iterator[Side]:
        """The files as they are now, with the untracked ones that git does not ignore."""
        head = self.commit("HEAD")
        if not (tree := trees.working_tree(self.repository)):
            raise PacelineError(f"{self.repository.resolve()} is a bare repository, with no working tree to measure")
        if not trees.has_changes(tree):
            with self.revision(head.sha) as side:
                yield side
            return
        with tempfile.TemporaryDirectory(prefix="paceline-") as scratch:
            snapshot = Path(scratch, "tree")
            label = f"uncommitted-{_hash(head.sha, trees.export_working_tree(tree, snapshot))[:10]}"
            commit = Commit(sha=label, parents=[head.sha], ancestors=head.lineage, title="Uncommitted changes")
            with self._built(label, lambda target: shutil.move(snapshot, target)) as folder:
                yield Side(folder, commit, self.python, tree, uncommitted=True)

    def _built(self, name: str, export: Callable[[Path], object]) -> contextlib.AbstractContextManager[Path]:
        def fill(folder: Path) -> None:
            export(folder)
            if self.build:
                self.note(f"Building {short_sha(name)}")
                self.build.run(folder, short_sha(name), self.python)

        recipe = (self.build.command, self.python) if self.build else ()
        return self.cache.entry(_hash(name, str(self.repository.resolve()), *recipe), fill)


def _hash(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]
