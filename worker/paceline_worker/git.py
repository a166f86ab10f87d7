"""The one place that runs git, and what git knows about the commits being measured."""

import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from paceline.errors import PacelineError
from paceline.forges import stacked_pull
from paceline.forges.links import ForgeLinks
from paceline.wire import MAX_PARENTS, MAX_TAGS, Commit, Tag

ANCESTORS = 500  # Enough to join two nightly runs of a very busy trunk.
USUAL_TRUNKS = ("main", "master", "trunk")
QUIET_FETCH = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc")
LONGEST_TITLE = 1000
_LONGEST_TAG = 255
_TAGGED_COMMITS = 20_000  # How far back tags are looked for.
_MERGED_BY_FORGE = re.compile(r"Merge pull request #|Merge branch '.*' into '")
_REMOTES = ("upstream", "origin")
# Each of these would otherwise run the user's programs, write in the repository, or leave files out.
_PLAIN = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "submodule.recurse=false",
)
# A git hook is given these, and they would turn a command that is meant for one repository on another.
_LOCATING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")


def command_line(folder: Path, *arguments: str) -> list[str]:
    """The words of a git command in `folder`, for callers that supervise the process themselves."""
    return ["git", "-C", str(folder), *(word for setting in _PLAIN for word in ("-c", setting)), *arguments]


def run(folder: Path, *arguments: str, variables: Mapping[str, str] | None = None, stdin: bytes = b"") -> bytes:
    """What a git command prints, run on the repository that holds `folder`. Raises when it fails."""
    inherited = {name: value for name, value in os.environ.items() if name not in _LOCATING}
    done = _finish(folder, arguments, {**inherited, **(variables or {})}, stdin)
    if done.returncode:
        raise PacelineError(f"git failed in {folder}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def _finish(
    folder: Path, arguments: Sequence[str], environment: Mapping[str, str], stdin: bytes = b""
) -> subprocess.CompletedProcess[bytes]:
    environment = {**environment, "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}  # Reading must not lock the index.
    return subprocess.run(command_line(folder, *arguments), env=environment, input=stdin, capture_output=True)


@dataclass(frozen=True)
class Repository:
    """Answers questions about commits. Outside a repository, or without git, it knows nothing."""

    folder: Path = Path()

    def top(self) -> Path | None:
        """The top of the working tree; None in a bare repository, or outside any."""
        top = self.ask("rev-parse", "--show-toplevel")
        return Path(top).resolve() if top else None

    def resolve(self, revision: str) -> str | None:
        """The full SHA of a commit, branch or tag."""
        return self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")

    def commit(self, revision: str) -> Commit | None:
        if not (sha := self.resolve(revision)):
            return None
        parents, time, message = self._read(sha)
        title = message.partition("\n")[0].strip()[:LONGEST_TITLE] or None
        ancestors, merges, pull = self.ancestors(sha), self._merges_before(sha) or None, stacked_pull(message)
        return Commit(sha=sha, parents=parents, ancestors=ancestors, merges=merges, time=time, title=title, pull=pull)

    def _merges_before(self, sha: str) -> dict[str, list[str]]:
        """The other parents of its first-parent ancestors. A forge's own merges never have trunk behind those."""
        flags = "--first-parent", "--skip=1", f"--max-count={ANCESTORS}", "--format=%P:%s"
        found = {}
        for merge, listed, title in re.findall(
            r"(?m)^commit (\w+)\n([\w ]*):(.*)", self.ask("rev-list", *flags, sha) or ""
        ):
            parents = listed.split() or self._read(merge)[0]
            if len(parents) > 1 and not _MERGED_BY_FORGE.match(title):
                found[merge] = parents[1:MAX_PARENTS]
        return found

    def ancestors(self, revision: str) -> list[str]:
        """First-parent ancestors, newest first."""
        line = self._first_parents(revision, ANCESTORS + 1)
        if 0 < len(line) <= ANCESTORS:
            line += self._read(line[-1])[0][:1]  # A shallow clone's oldest commit still names its parent.
        return line[1:]

    def lineage(self, revision: str) -> list[str] | None:
        """A revision's commit, then its first parents. A branch that is only a remote's goes by its own name too."""
        sha = self.resolve(revision) or next(iter(self.tips(revision)), None)
        return [sha, *self.ancestors(sha)] if sha else None

    def tags_around(self, sha: str) -> list[Tag]:
        """The newest tags that lie on this commit's first-parent history, or on a branch that left it."""
        fields = "--format=%(refname:strip=2) %(objecttype) %(objectname) %(*objecttype) %(*objectname)"
        refs = self.ask("for-each-ref", "--sort=-creatordate", f"--count={MAX_TAGS}", fields, "refs/tags") or ""
        tagged = dict(re.findall(rf"(?m)^(\S{{1,{_LONGEST_TAG}}}) (?:tag \w+ )?commit (\w+)", refs))
        if not tagged or not (tip := self.resolve(sha)):
            return []
        flags = "--first-parent", "--parents", f"--max-count={_TAGGED_COMMITS}"
        lines = (self.ask("rev-list", *flags, tip, *set(tagged.values()), "--") or "").splitlines()
        parent_of = {words[0]: words[1] for words in map(str.split, lines) if len(words) > 1}
        own = {tip}
        while tip := parent_of.get(tip):
            own.add(tip)
        found = []
        for name, commit in tagged.items():
            lineage = [commit]
            while lineage[-1] not in own and lineage[-1] in parent_of and len(lineage) <= ANCESTORS:
                lineage.append(parent_of[lineage[-1]])
            if lineage[-1] in own:
                found.append(Tag(name=name, lineage=lineage))
        return found

    def merge_base(self, sha: str, others: Sequence[str]) -> str | None:
        """The newest commit that `sha` shares with any of `others`."""
        return self.ask("merge-base", "--end-of-options", sha, *others) if others else None

    def checked_out_branch(self) -> str | None:
        ref = self.ask("symbolic-ref", "--quiet", "HEAD")
        return ref and ref.removeprefix("refs/heads/")

    def default_branch(self) -> str | None:
        for remote in _REMOTES:
            if ref := self.ask("symbolic-ref", "--quiet", f"refs/remotes/{remote}/HEAD"):
                return ref.removeprefix(f"refs/remotes/{remote}/")
        return next((name for name in USUAL_TRUNKS if self.tips(name)), None)

    def forge_links(self) -> ForgeLinks:
        """By the first remote that is on a forge. `origin` comes first, since that is where a new commit is pushed."""
        remotes = sorted((self.ask("remote") or "").split(), key=lambda name: (name != "origin", name != "upstream"))
        found = (ForgeLinks.of_remote(self.ask("remote", "get-url", "--", name) or "") for name in remotes)
        return next((links for links in found if links.repository), ForgeLinks())

    def tips(self, branch: str) -> list[str]:
        """Where a branch stands on the usual remotes and here; any of these may lag behind the others."""
        refs = [*(f"refs/remotes/{remote}/{branch}" for remote in _REMOTES), f"refs/heads/{branch}"]
        return [sha for ref in refs if (sha := self.resolve(ref))]

    def lies_on(self, sha: str, branch: str) -> bool:
        """Whether the branch once stood at this commit, as opposed to having merged it."""
        return any(self.stood_at(tip, sha) for tip in set(self.tips(branch)))

    def stood_at(self, tip: str, sha: str) -> bool:
        """Whether the commit is `tip`, or among its first-parent ancestors."""
        return sha in self._first_parents(tip, 100_000)

    def branches_at(self, sha: str) -> list[str]:
        refs = self.ask("for-each-ref", f"--points-at={sha}", "--format=%(refname)", "refs/heads", "refs/remotes")
        names = {ref.split("/", 3 if ref.startswith("refs/remotes/") else 2)[-1] for ref in (refs or "").split()}
        return sorted(names - {"HEAD"})

    def is_dirty(self) -> bool:
        """Whether tracked files differ from HEAD. Untracked ones, such as results, do not count."""
        return bool(self.ask("status", "--porcelain", "--untracked-files=no"))

    def _first_parents(self, revision: str, most: int) -> list[str]:
        shas = self.ask("rev-list", "--first-parent", f"--max-count={most}", "--end-of-options", revision, "--")
        return (shas or "").split()

    def _read(self, sha: str) -> tuple[list[str], datetime | None, str]:
        """Parents, time and message from the commit object itself: `git log` hides parents in a shallow clone."""
        header, _, message = (self.ask("cat-file", "commit", sha) or "").partition("\n\n")
        fields = [line.split(" ") for line in header.split("\n")]
        parents = [words[1] for words in fields if words[0] == "parent"]
        seconds = next((words[-2] for words in fields if words[0] == "committer"), "")
        time = datetime.fromtimestamp(int(seconds), UTC) if seconds.isdecimal() and int(seconds) < 2**32 else None
        return parents, time, message

    def complaint(self) -> str | None:
        """Why git will not read a repository that is here, as when a container's user does not own it."""
        done = self._run("rev-parse", "--git-dir")
        text = done.stderr.decode(errors="replace").strip() if done and done.returncode else ""
        return text if text and "not a git repository" not in text else None

    def ask(self, *arguments: str) -> str | None:
        """What a git command prints; None when it fails or prints nothing."""
        done = self._run(*arguments)
        return None if not done or done.returncode else done.stdout.decode(errors="replace").strip() or None

    def _run(self, *arguments: str) -> subprocess.CompletedProcess[bytes] | None:
        try:
            # Asking about a commit must not make a partial clone fetch.
            return _finish(self.folder, arguments, os.environ | {"GIT_NO_LAZY_FETCH": "1"})
        except FileNotFoundError:
            return None
