"""A stand-in for GitLab, written from its API's documentation and, for statuses, its source."""

import json
import re
from urllib.parse import quote

from tests.support.forges.standin import TOKEN, WEBHOOK_SECRET, RefusalError, StandIn, route

_REPORTS = {"running": "pending", "failed": "failure", "success": "success"}
_JOB_STATES = {"failed": "failed", "passed": "success", "pending": "running"}


def _note(comment):
    return {"id": comment["id"], "author": {"username": comment["author"]}, "body": comment["body"], "system": False}


def _commit(commit):
    fields = {"id": "sha", "parent_ids": "parents", "committed_date": "time", "message": "message"}
    return {theirs: commit[ours] for theirs, ours in fields.items()}


class GitLab(StandIn):
    kind, page_size, caller, login = "gitlab", 20, "token", "project_1_bot"

    def __init__(self):
        super().__init__()
        self.repository = f"group/{self.repository}"
        self.root, self.tokens = f"/projects/{quote(self.repository, safe='')}", {TOKEN}
        self.pipelines = []  # Each has the statuses that were posted to it.
        self.may_write_to_forks = False

    def push(self, number, push=0, base=29, *, piped=True, **fields):
        head = super().push(number, push, base, **fields)
        if piped:
            self.run_pipeline(number)
        return head

    def run_pipeline(self, number, merged=False):
        """The merge request's head pipeline from now on. A fork's runs in the fork."""
        pull = self.pulls[number]
        sha, ref = pull["head"], f"refs/merge-requests/{number}/{'merge' if merged else 'head'}"
        if merged:
            self.add_commit(sha := pull["head"][::-1], [self.trunk, pull["head"]])
        return self._add_pipeline(1 if pull["owner"] == "acme" else 2, sha, ref, number)

    def _add_pipeline(self, project, sha, ref, number=None):
        fields = {"project_id": project, "sha": sha, "ref": ref, "number": number, "statuses": []}
        self.pipelines.append({"id": len(self.pipelines) + 1, **fields})
        return self.pipelines[-1]

    def admit(self, call, headers):
        if call.token not in self.tokens:
            raise RefusalError(401, "401 Unauthorized")

    def event(self, name, **fields):
        body = json.dumps({"project": {"path_with_namespace": self.repository}, **fields}).encode()
        return {"X-Gitlab-Event": name, "X-Gitlab-Token": WEBHOOK_SECRET}, body

    def pull_event(self, number, head):
        return self.event("Merge Request Hook", object_attributes={"iid": number, "last_commit": {"id": head}})

    def push_event(self):
        return self.event("Push Hook", ref="refs/heads/main", after=self.trunk)

    def comment_event(self, number, author, body):
        note = {"id": self.add_comment(number, author, body)["id"], "note": body, "action": "create"}
        user = {"username": author, "id": self.writers.get(author, 99)}
        return self.event("Note Hook", object_attributes=note, user=user, merge_request={"iid": number})

    @route("GET", "/user")
    def _user(self, call):
        return {"username": self.login, "id": 7}

    @route("GET", "/personal_access_tokens/self")
    def _token(self, call):
        return {"scopes": ["api"]}

    @route("GET", r"~/members/all/(\d+)")
    def _member(self, call, user_id):
        return self.found({id: {"access_level": 30} for id in self.writers.values()}, int(user_id))

    @route("GET", r"~/merge_requests/(\d+)")
    def _pull(self, call, number):
        pull = self.found(self.pulls, int(number))
        return {
            "iid": int(number),
            "title": f"Change {number}",
            "state": "merged" if pull["closed"] else "opened",
            "merged_at": pull["closed"],
            "sha": pull["head"],
            "source_branch": pull["branch"],
            "source_project_id": 1 if pull["owner"] == "acme" else 2,
            "target_project_id": 1,
            "target_branch": pull["target"],
            "head_pipeline": next((one for one in reversed(self.pipelines) if one["number"] == int(number)), None),
        }

    @route("GET", r"~/merge_requests/(\d+)/notes")
    def _notes(self, call, number):
        notes = [_note(each) for each in self.comments if each["number"] == int(number)]
        return self.page(call, notes if call.param("sort") == "asc" else notes[::-1])

    def _body(self, call):
        assert not re.search("^/", call.body["body"], re.MULTILINE), "a quick action"
        return call.body["body"].strip()

    @route("POST", r"~/merge_requests/(\d+)/notes")
    def _create(self, call, number):
        return _note(self.add_comment(int(number), self.login, self._body(call)))

    @route("PUT", r"~/merge_requests/\d+/notes/(\d+)")
    def _edit(self, call, note_id):
        self.comment_with_id(note_id)["body"] = self._body(call)
        return _note(self.comment_with_id(note_id))

    @route("DELETE", r"~/merge_requests/\d+/notes/(\d+)")
    def _delete(self, call, note_id):
        self.comments.remove(self.comment_with_id(note_id))

    @route("POST", r"(?:~|/projects/(\d+))/statuses/(\w+)")
    def _status(self, call, project, sha):
        """A status is a job of the newest pipeline that matches. If none does, one is made."""
        wanted = {
            "project_id": int(project or 1),
            "sha": sha,
            "ref": call.body.get("ref"),
            "id": call.body.get("pipeline_id"),
        }
        if wanted["project_id"] != 1 and not self.may_write_to_forks:
            raise RefusalError(403, "403 Forbidden")
        matching = [one for one in self.pipelines if all(value in (None, one[key]) for key, value in wanted.items())]
        pipeline = matching[-1] if matching else self._add_pipeline(wanted["project_id"], sha, wanted["ref"])
        if pipeline["statuses"][-1:] == ["running"] and call.body["state"] == "running":
            raise RefusalError(400, "Cannot transition status via :run from :running")
        pipeline["statuses"].append(call.body["state"])
        self.reports.append((sha, _REPORTS[call.body["state"]]))
        return {}

    @route("GET", "~/repository/merge_base")
    def _merge_base(self, call):
        return _commit(self.merge_base(*call.query["refs[]"]))

    @route("GET", "~/repository/commits")
    def _commits(self, call):
        return list(map(_commit, self.page(call, self.ancestry(call.param("ref_name")))))

    @route("GET", r"~/repository/commits/(\w+)")
    def _one_commit(self, call, sha):
        return _commit(self.found(self.commits, sha))

    @route("GET", r"~/repository/commits/(\w+)/merge_requests")
    def _landed(self, call, sha):
        return [{"iid": self.landed[sha], "state": "merged"}] if sha in self.landed else []

    @route("GET", r"~/repository/commits/(\w+)/statuses")
    def _jobs(self, call, sha):
        jobs = enumerate(self.jobs.get(sha, {}).items())
        return self.page(call, [{"id": n, "name": name, "status": _JOB_STATES[state]} for n, (name, state) in jobs])
