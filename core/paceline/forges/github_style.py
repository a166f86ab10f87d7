"""The routes and documents that Gitea has taken over from GitHub."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, Literal

from paceline.comparison import Status
from paceline.forges.forge import CHECK_PREFIX, Check, Comment, ForgeCommit, ForgePull, OpenJob
from paceline.forges.http import Api

_STATES: dict[Status, str] = {"failure": "failure", "regression": "failure", "pending": "pending"}
JOB_STATES: dict[str | None, Literal["failed", "pending"]] = {
    **dict.fromkeys(("failure", "error", "timed_out", "startup_failure"), "failed"),
    **dict.fromkeys((None, "pending", "action_required"), "pending"),
}


class GitHubStyle:
    def __init__(self, api: Api, repository: str) -> None:
        self.api = api
        self.root = f"/repos/{repository}"

    def pull(self, number: int) -> ForgePull:
        return read_pull(self.api.get(f"{self.root}/pulls/{number}"))

    def add_comment(self, number: int, body: str) -> Comment:
        return read_comment(self.api.send("POST", f"{self.root}/issues/{number}/comments", {"body": body}))

    def edit_comment(self, number: int, comment_id: int, body: str) -> None:
        self.api.send("PATCH", f"{self.root}/issues/comments/{comment_id}", {"body": body})

    def delete_comment(self, number: int, comment_id: int) -> None:
        self.api.send("DELETE", f"{self.root}/issues/comments/{comment_id}")

    def report(self, sha: str, check: Check, pull: ForgePull) -> None:
        body = {"state": _STATES.get(check.status, "success"), "context": check.name, "description": check.title[:140]}
        self.api.send("POST", f"{self.root}/statuses/{sha}", body | {"target_url": check.url})

    def open_statuses(self, sha: str, state_field: str) -> Iterator[OpenJob]:
        """The statuses that others have set, and that have not passed."""
        for status in self.api.pages(f"{self.root}/commits/{sha}/status", "statuses"):
            if status[state_field] in JOB_STATES and not status["context"].startswith(CHECK_PREFIX):
                yield OpenJob(status["context"], JOB_STATES[status[state_field]], status["target_url"] or None)


def read_pull(pull: Any) -> ForgePull:
    return ForgePull(
        number=pull["number"],
        title=pull["title"],
        state="merged" if pull["merged_at"] else pull["state"],
        closed=pull["closed_at"] and datetime.fromisoformat(pull["closed_at"]),
        head=pull["head"]["sha"],
        branch=pull["head"]["ref"],
        ci_commit=pull["head"]["sha"],
        from_fork=(pull["head"].get("repo") or {}).get("id") != pull["base"]["repo"]["id"],  # Null once deleted.
        target=pull["base"]["ref"],
    )


def read_comment(comment: Any) -> Comment:
    return Comment(comment["id"], (comment["user"] or {}).get("login", ""), comment.get("body") or "")


def read_commit(commit: Any) -> ForgeCommit:
    time = datetime.fromisoformat(commit["commit"]["committer"]["date"])
    return ForgeCommit(
        commit["sha"], [each["sha"] for each in commit["parents"] or ()], time, commit["commit"]["message"]
    )
