"""GitHub and GitHub Enterprise."""

from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any, Literal
from urllib.parse import quote, urlsplit

from paceline.comparison import Status
from paceline.forges.forge import CHECK_PREFIX, Check, Comment, ForgeCommit, ForgePull, OpenJob
from paceline.forges.http import Api, ForgeError, unless_absent

_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_ACTIONS_LOGIN = "github-actions[bot]"
_STATES: dict[Status, str] = {"failure": "failure", "regression": "failure", "pending": "pending"}
_JOB_STATES: dict[str | None, Literal["failed", "pending"]] = {
    **dict.fromkeys(("failure", "error", "timed_out", "startup_failure"), "failed"),
    **dict.fromkeys((None, "pending", "action_required"), "pending"),
}


def github_api_url(web_url: str) -> str:
    """The address of the REST API of the GitHub whose pages are at `web_url`, such as `https://github.com`."""
    host = urlsplit(web_url).netloc
    if host == "github.com" or host.endswith(".ghe.com"):
        return f"https://api.{host}"
    return f"{web_url.rstrip('/')}/api/v3"


def github_api(url: str, token: Callable[[], str], timeout: float) -> Api:
    return Api("GitHub", url, token, _HEADERS, timeout)


class GitHub:
    """Through an access token, or a job's own."""

    def __init__(self, api: Api, repository: str) -> None:
        self.api = api
        self.root = f"/repos/{repository}"

    def login(self) -> str:
        try:
            return str(self.api.get("/user")["login"])
        except ForgeError as error:
            if error.status != 403:
                raise
            return _ACTIONS_LOGIN  # A job's token is no user.

    def pull(self, number: int) -> ForgePull:
        return _pull(self.api.get(f"{self.root}/pulls/{number}"))

    def pulls_from(self, owner: str, branch: str) -> list[ForgePull]:
        """The open pull requests of a branch, which may be a fork's."""
        return [_pull(pull) for pull in self.api.pages(f"{self.root}/pulls", head=f"{owner}:{branch}", state="open")]

    def comments(self, number: int) -> Iterator[Comment]:
        return map(_comment, self.api.pages(f"{self.root}/issues/{number}/comments"))

    def add_comment(self, number: int, body: str) -> Comment:
        return _comment(self.api.send("POST", f"{self.root}/issues/{number}/comments", {"body": body}))

    def edit_comment(self, number: int, comment_id: int, body: str) -> None:
        self.api.send("PATCH", f"{self.root}/issues/comments/{comment_id}", {"body": body})

    def delete_comment(self, number: int, comment_id: int) -> None:
        self.api.send("DELETE", f"{self.root}/issues/comments/{comment_id}")

    def report(self, sha: str, check: Check, pull: ForgePull) -> None:
        body = {"state": _STATES.get(check.status, "success"), "context": check.name, "description": check.title[:140]}
        self.api.send("POST", f"{self.root}/statuses/{sha}", body | {"target_url": check.url})

    def may_write(self, login: str, user_id: int) -> bool:
        path = f"{self.root}/collaborators/{quote(login, safe='')}/permission"
        with unless_absent():
            return self.api.get(path)["permission"] in ("admin", "write")  # `maintain` is reported as `write`.
        return False

    def merge_base(self, one: str, other: str) -> str:
        return str(self.api.get(f"{self.root}/compare/{one}...{other}", per_page=1)["merge_base_commit"]["sha"])

    def commit(self, sha: str) -> ForgeCommit:
        return _commit(self.api.get(f"{self.root}/commits/{sha}"))

    def commits(self, revision: str) -> Iterator[ForgeCommit]:
        return map(_commit, self.api.pages(f"{self.root}/commits", sha=revision))

    def landed_from(self, sha: str) -> int | None:
        pulls = self.api.get(f"{self.root}/commits/{sha}/pulls")
        return next((int(pull["number"]) for pull in pulls if pull["merged_at"]), None)

    def open_jobs(self, sha: str) -> list[OpenJob]:
        runs = sorted(self.api.pages(f"{self.root}/actions/runs", "workflow_runs", head_sha=sha), key=lambda r: r["id"])
        found = []
        for run in {run["workflow_id"]: run for run in runs}.values():  # The newest of each workflow.
            if run["conclusion"] in _JOB_STATES:
                workflow = run.get("name") or run["path"]
                jobs = list(self.api.pages(f"{self.root}/actions/runs/{run['id']}/jobs", "jobs", filter="latest"))
                found += [(f"{workflow} / {job['name']}", job["conclusion"], job["html_url"]) for job in jobs]
                found += [] if jobs else [(workflow, run["conclusion"], run["html_url"])]
        for status in self.api.pages(f"{self.root}/commits/{sha}/status", "statuses"):
            if not status["context"].startswith(CHECK_PREFIX):
                found.append((status["context"], status["state"], status["target_url"]))
        return [OpenJob(name, _JOB_STATES[state], url) for name, state, url in found if state in _JOB_STATES]


def _pull(pull: Any) -> ForgePull:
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


def _comment(comment: Any) -> Comment:
    return Comment(comment["id"], (comment["user"] or {}).get("login", ""), comment.get("body") or "")


def _commit(commit: Any) -> ForgeCommit:
    time = datetime.fromisoformat(commit["commit"]["committer"]["date"])
    return ForgeCommit(commit["sha"], [each["sha"] for each in commit["parents"]], time, commit["commit"]["message"])
