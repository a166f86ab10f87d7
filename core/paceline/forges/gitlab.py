"""GitLab."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, Literal
from urllib.parse import quote

from paceline.comparison import Status
from paceline.forges.forge import CHECK_PREFIX, Check, Comment, ForgeCommit, ForgePull, OpenJob, Pipeline
from paceline.forges.http import Api, ForgeError, unless_absent

_DEVELOPER = 30  # The least access level that may push, and set a commit's status.

_STATES: dict[Status, str] = {"failure": "failed", "regression": "failed", "pending": "running"}
_JOB_STATES: dict[str, Literal["failed", "pending"]] = {
    "failed": "failed",
    **dict.fromkeys(("created", "waiting_for_resource", "preparing", "pending", "running"), "pending"),
}


class GitLab:
    def __init__(self, url: str, repository: str, token: str, timeout: float) -> None:
        self.api = Api("GitLab", url, lambda: token, {}, timeout)
        self.root = f"/projects/{quote(repository, safe='')}"

    def login(self) -> str:
        return str(self.api.get("/user")["username"])

    def pull(self, number: int) -> ForgePull:
        request = self.api.get(f"{self.root}/merge_requests/{number}")
        pipeline, head = self._deciding_pipeline(request), request["sha"]
        closed = request.get("merged_at") or request.get("closed_at")
        return ForgePull(
            number=number,
            title=request["title"],
            state=request["state"] if request["state"] in ("merged", "closed") else "open",
            closed=datetime.fromisoformat(closed) if closed else None,
            head=head,
            branch=request["source_branch"],
            ci_commit=pipeline.sha if pipeline else head,
            pipeline=pipeline,
            from_fork=request["source_project_id"] != request["target_project_id"],
            target=request["target_branch"],
        )

    def _deciding_pipeline(self, request: Any) -> Pipeline | None:
        """For a while after a push, the head pipeline is still that of the push before."""
        if not (found := request.get("head_pipeline")):
            return None
        pipeline = Pipeline(found["project_id"], found["id"], found["sha"])
        if pipeline.sha == request["sha"] or found["ref"] == f"refs/merge-requests/{request['iid']}/train":
            return pipeline  # A push takes a request off its train, whose commits may be rebased.
        if found["ref"].endswith("/merge"):
            with unless_absent():
                merged = self.api.get(f"{self.root}/repository/commits/{pipeline.sha}")
                return pipeline if request["sha"] in merged["parent_ids"] else None
        return None

    def comments(self, number: int) -> Iterator[Comment]:
        notes = self.api.pages(self._notes(number), sort="asc", order_by="created_at")
        return (_comment(note) for note in notes if not note["system"])

    def add_comment(self, number: int, body: str) -> Comment:
        return _comment(self.api.send("POST", self._notes(number), {"body": body}))

    def edit_comment(self, number: int, comment_id: int, body: str) -> None:
        self.api.send("PUT", f"{self._notes(number)}/{comment_id}", {"body": body})

    def delete_comment(self, number: int, comment_id: int) -> None:
        self.api.send("DELETE", f"{self._notes(number)}/{comment_id}")

    def report(self, sha: str, check: Check, pull: ForgePull) -> None:
        body: dict[str, object] = {"state": _STATES.get(check.status, "success"), "name": check.name}
        body |= {"target_url": check.url} if check.url and len(check.url) <= 255 else {}
        if pipeline := pull.pipeline:
            path, body["pipeline_id"] = f"/projects/{pipeline.project}/statuses/{pipeline.sha}", pipeline.id
        elif pull.from_fork:
            return  # Its branch's name would start a pipeline on ours of that name. The status waits for its own.
        else:
            path, body["ref"] = f"{self.root}/statuses/{sha}", pull.branch
        try:
            self.api.send("POST", path, body | {"description": check.title[:255]})
        except ForgeError as error:
            if error.status in (403, 404) and pull.from_fork:
                remedy = (
                    f"Merge request {pull.number} is a fork's: run its pipeline in this project to give it a status."
                )
                raise ForgeError(f"{error} {remedy}") from None
            if error.status != 400 or "Cannot transition" not in str(error):  # It is `running` already.
                raise

    def may_write(self, login: str, user_id: int) -> bool:
        with unless_absent():
            return bool(self.api.get(f"{self.root}/members/all/{user_id}")["access_level"] >= _DEVELOPER)
        return False

    def merge_base(self, one: str, other: str) -> str:
        return str(self.api.get(f"{self.root}/repository/merge_base?refs[]={one}&refs[]={other}")["id"])

    def commits(self, revision: str) -> Iterator[ForgeCommit]:
        for commit in self.api.pages(f"{self.root}/repository/commits", ref_name=revision, first_parent="true"):
            time = datetime.fromisoformat(commit["committed_date"])
            yield ForgeCommit(commit["id"], commit["parent_ids"], time, commit["message"])

    def landed_from(self, sha: str) -> int | None:
        requests = self.api.get(f"{self.root}/repository/commits/{sha}/merge_requests")
        return next((int(request["iid"]) for request in requests if request["state"] == "merged"), None)

    def open_jobs(self, sha: str) -> list[OpenJob]:
        jobs = sorted(self.api.pages(f"{self.root}/repository/commits/{sha}/statuses"), key=lambda job: job["id"])
        return [
            OpenJob(name, _JOB_STATES[job["status"]], job.get("target_url"))
            for name, job in {job["name"]: job for job in jobs}.items()
            if job["status"] in _JOB_STATES and not job.get("allow_failure") and not name.startswith(CHECK_PREFIX)
        ]

    def _notes(self, number: int) -> str:
        return f"{self.root}/merge_requests/{number}/notes"


def _comment(note: Any) -> Comment:
    return Comment(note["id"], note["author"]["username"], note["body"])
