"""The addresses of a repository's pages on its forge."""

import re
from dataclasses import dataclass
from typing import Literal, Self
from urllib.parse import quote, urlsplit

from paceline.jobs import is_git_sha
from paceline.wire import Place

ForgeKind = Literal["github", "gitlab", "gitea"]
_PULL_PAGES: dict[ForgeKind, str] = {"github": "pull", "gitlab": "merge_requests", "gitea": "pulls"}

# `https://user:token@host:8443/a/b`, `ssh://git@host:22/a/b.git` or `git@host:a/b.git`.
_REMOTE = re.compile(
    r"(?:(?P<scheme>https?|ssh|git)://)?(?:[^/]*@)?(?P<host>[\w-]+(?:\.[\w-]+)+)"
    r"(?(scheme)(?P<port>:\d+)?/|:/?)(?P<path>[\w.-]+(?:/[\w.-]+)+)/?",
    re.ASCII,
)


def guess_kind(host: str) -> ForgeKind | None:
    """The kind that a host's name suggests, for when nobody has said which it is."""
    if "github" in host or host.endswith(".ghe.com"):
        return "github"
    if "gitea" in host or "forgejo" in host or host == "codeberg.org":
        return "gitea"
    return "gitlab" if "gitlab" in host else None


def repository_path(place: Place) -> str | None:
    """The place's file, if that is a path within the repository. Anyone may have uploaded it."""
    if not (place.in_project and place.file) or {"", ".", ".."} & set(re.split(r"[/\\]", place.file)):
        return None
    return place.file


@dataclass(frozen=True)
class ForgeLinks:
    """Each address is None where the repository's own is unknown."""

    repository: str | None = None
    kind: ForgeKind | None = None  # Default: by the host's name, else GitHub.

    @classmethod
    def of_remote(cls, remote: str) -> Self:
        """From a clone's remote, without its credentials. Only a host that is named like a forge is taken for one."""
        if not (match := _REMOTE.fullmatch(remote)) or not (kind := guess_kind(host := match["host"].lower())):
            return cls()
        if match["scheme"] in ("http", "https"):
            return cls(f"{match['scheme']}://{host}{match['port'] or ''}/{match['path']}", kind)
        host = re.sub(r"^(?:alt)?ssh\.", "", host)  # GitHub and GitLab have such a name for SSH over port 443.
        host = re.sub(r"^(git(?:hub|lab)\.com)[-_].*", r"\1", host)  # The usual alias for a second account.
        return cls(f"https://{host}/{match['path']}", kind)

    def commit(self, sha: str) -> str | None:
        return self._page(f"commit/{sha}")

    def range(self, after: str, up_to: str) -> str | None:
        return self._page(f"compare/{after}...{up_to}")

    def pull(self, number: int) -> str | None:
        return self._page(f"{_PULL_PAGES[self._kind]}/{number}")

    def line(self, sha: str | None, place: Place) -> str | None:
        """None also for a library's line, and for uncommitted changes."""
        if not is_git_sha(sha) or not (path := repository_path(place)):
            return None
        folder = "src/commit" if self._kind == "gitea" else "blob"
        return self._page(f"{folder}/{sha}/{quote(path)}" + (f"#L{place.line}" if place.line else ""))

    @property
    def _kind(self) -> ForgeKind:
        return self.kind or guess_kind(urlsplit(self.repository or "").netloc) or "github"

    def _page(self, path: str) -> str | None:
        if not self.repository:
            return None
        repository = self.repository.rstrip("/").removesuffix(".git")
        return f"{repository}/-/{path}" if self._kind == "gitlab" else f"{repository}/{path}"
