"""Real scratch repositories, untouched by the developer's git configuration."""

import os
import subprocess
from pathlib import Path

_ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "Tests",
    "GIT_AUTHOR_EMAIL": "tests@example.org",
    "GIT_COMMITTER_NAME": "Tests",
    "GIT_COMMITTER_EMAIL": "tests@example.org",
}


class ScratchRepository:
    def __init__(self, folder: Path):
        self.folder = folder

    @classmethod
    def create(cls, folder: Path, trunk: str = "main"):
        folder.mkdir(parents=True, exist_ok=True)
        repository = cls(folder)
        repository.git("init", f"--initial-branch={trunk}")
        return repository

    def git(self, *arguments: str, **variables: str) -> str:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        environment = inherited | _ENVIRONMENT | variables
        done = subprocess.run(["git", *arguments], cwd=self.folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, title: str, files: dict[str, str] | None = None, time: str = "2025-01-01T12:00:00Z") -> str:
        for name, text in (files or {}).items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            self.git("add", name)
        self.git("commit", "--allow-empty", "--message", title, GIT_COMMITTER_DATE=time, GIT_AUTHOR_DATE=time)
        return self.git("rev-parse", "HEAD")

    def merge(self, revision: str) -> str:
        self.git("merge", "--no-ff", "--no-edit", revision)
        return self.git("rev-parse", "HEAD")

    def checkout_as_ci(self, folder: Path, sha: str, depth: int = 1):
        """A detached, shallow clone that holds one commit and no branches."""
        clone = self.create(folder)
        clone.git("fetch", f"--depth={depth}", self.folder.as_uri(), sha)
        clone.git("checkout", "--detach", sha)
        return clone
