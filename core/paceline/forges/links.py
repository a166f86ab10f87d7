"""The addresses of a repository's pages on its forge."""

import re
from dataclasses import dataclass
from typing import Literal, Self
from urllib.parse import quote, urlsplit

from paceline.jobs import is_git_sha
from paceline.wire import Place

ForgeKind = Literal["github", "gitlab"]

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
        host = re.sub(r"^(?:alt)?ssh\.", "", host)  # Both forges have such a name for SSH over port 443.
        host = re.sub(r"^(git(?:hub|lab)\.com)[-_].*", r"\1", host)  # The usual alias for a second account.
        return cls(f"https://{host}/{match['path']}", kind)

    def commit(self, sha: str) -> str | None:
        return self._page(f"commit/{sha}")

    def range(self, after: str, up_to: str) -> str | None:
        return self._page(f"compare/{after}...{up_to}")

    def pull(self, number: int) -> str | None:
        return self._page(f"pull/{number}", on_gitlab=f"merge_requests/{number}")

    def line(self, sha: str | None, place: Place) -> str | None:
        """None also for a library's line, and for uncommitted changes."""
        if not is_git_sha(sha) or not (path := repository_path(place)):
            return None
        return self._page(f"blob/{sha}/{quote(path)}" + (f"#L{place.line}" if place.line else ""))

    def _page(self, path: str, on_gitlab: str | None = None) -> str | None:
        if not self.repository:
            return None
        repository = self.repository.rstrip("/").removesuffix(".git")
        if (self.kind or guess_kind(urlsplit(repository).netloc)) == "gitlab":
            return f"{repository}/-/{on_gitlab or path}"
        return f"{repository}/{path}"
