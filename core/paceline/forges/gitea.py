"""Gitea, and Forgejo, which has the same API."""

from collections.abc import Iterator
from urllib.parse import quote, urljoin

from paceline.forges.forge import Comment, ForgeCommit, OpenJob
from paceline.forges.github_style import GitHubStyle, read_comment, read_commit
from paceline.forges.http import Api, ForgeError, unless_absent

API_PATH = "/api/v1"
_PLAIN_COMMITS = {"stat": "false", "verification": "false", "files": "false"}  # Each costs the server a git process.


class Gitea(GitHubStyle):
    def __init__(self, url: str, repository: str, token: str, timeout: float) -> None:
        super().__init__(Api("Gitea", url, lambda: token, {}, timeout, size_parameter="limit"), repository)

    def login(self) -> str:
        return str(self.api.get("/user")["login"])

    def comments(self, number: int) -> Iterator[Comment]:
        return map(read_comment, self.api.get(f"{self.root}/issues/{number}/comments"))  # This list has no pages.

    def may_write(self, login: str, user_id: int) -> bool:
        try:
            with unless_absent():
                found = self.api.get(f"{self.root}/collaborators/{quote(login, safe='')}/permission")
                return found["permission"] in ("write", "admin", "owner")
        except ForgeError as error:
            if error.status != 403:
                raise
            # Only an administrator may ask about another person. Those who can be assigned are those who can write.
            return any(user["id"] == user_id for user in self.api.get(f"{self.root}/assignees"))
        return False

    def merge_base(self, one: str, other: str) -> str:
        """No route gives it. It is the newest parent, outside them, of the commits that only `other` has."""
        own = [
            read_commit(each)
            for each in self.api.get(f"{self.root}/compare/{one}...{other}", **_PLAIN_COMMITS)["commits"]
        ]
        outside = {parent for commit in own for parent in commit.parents} - {commit.sha for commit in own}
        if len(outside) > 1:
            return next((commit.sha for commit in self.commits(one) if commit.sha in outside), one)
        return next(iter(outside), one if own else other)

    def commits(self, revision: str) -> Iterator[ForgeCommit]:
        return map(read_commit, self.api.pages(f"{self.root}/commits", None, sha=revision, **_PLAIN_COMMITS))

    def landed_from(self, sha: str) -> int | None:
        with unless_absent():
            return int(self.api.get(f"{self.root}/commits/{sha}/pull")["number"])
        return None

    def open_jobs(self, sha: str) -> list[OpenJob]:
        """Gitea's own Actions set statuses too, with addresses that have no host."""
        site = self.api.url.removesuffix(API_PATH)
        jobs = self.open_statuses(sha, "status")
        return [job._replace(url=job.url and urljoin(site, job.url)) for job in jobs]
