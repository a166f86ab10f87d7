"""A stand-in for GitHub. Its requests, replies and events are all validated with GitHub's published schemas."""

import functools
import hmac
import json
import time
import uuid

from joserfc import jwt
from joserfc.jwk import RSAKey

from tests.support.forges.schemas import complete, validate
from tests.support.forges.standin import TOKEN, WEBHOOK_SECRET, RefusalError, StandIn, route

APP_ID = "4242"
REPOSITORY_ID = "777"
_LOGINS = {"app": "paceline-app[bot]", "token": "benchmark-bot", "job": "github-actions[bot]"}
_CONCLUSIONS = {"failed": "failure", "passed": "success", "pending": None}


@functools.cache
def key(purpose):
    return RSAKey.generate_key(2048, {"kid": purpose})


@functools.cache
def _comment(id, author, body):
    return complete("IssueComment", id=id, user={"login": author}, body=body)


@functools.cache
def _commit(sha, parents, message, time):
    details = {"message": message, "committer": {"date": time}}
    return complete("Commit", sha=sha, parents=[{"sha": parent} for parent in parents], commit=details)


class GitHub(StandIn):
    kind, page_size = "github", 30

    def __init__(self, caller="token"):
        super().__init__()
        self.caller, self.login, self.root = caller, _LOGINS[caller], f"/repos/{self.repository}"
        self.tokens = set() if caller == "app" else {TOKEN}
        self.permissions = {"pull_requests": "write", "checks": "write", "contents": "read", "actions": "read"}
        self.claims = {}
        self.annotations = []  # Of the newest check run.

    def admit(self, call, headers):
        assert headers["User-Agent"]
        if call.path.startswith("/_services/token"):
            return
        assert headers["X-GitHub-Api-Version"]
        if call.path.endswith(("/installation", "/access_tokens")):
            claims = jwt.decode(call.token, key("app"), ["RS256"]).claims
            assert claims["iss"] == APP_ID
            assert claims["iat"] < time.time() < claims["exp"] <= time.time() + 600
        elif call.token not in self.tokens:
            raise RefusalError(401, f"Bad credentials: {call.token}")

    def event(self, name, schema, **fields):
        """A webhook's headers and body."""
        body = json.dumps(complete(schema, repository={"full_name": self.repository}, **fields)).encode()
        signature = "sha256=" + hmac.digest(WEBHOOK_SECRET.encode(), body, "sha256").hex()
        return {"X-GitHub-Event": name, "X-Hub-Signature-256": signature}, body

    def pull_event(self, number, head):
        pull = {"number": number, "head": {"sha": head}}
        return self.event("pull_request", "WebhookPullRequestSynchronize", number=number, pull_request=pull)

    def push_event(self):
        return self.event("push", "WebhookPush", ref="refs/heads/main", after=self.trunk)

    def comment_event(self, number, author, body):
        user = {"login": author, "id": self.writers.get(author, 99)}
        comment = {"id": self.add_comment(number, author, body)["id"], "user": user, "body": body}
        issue = {"number": number, "pull_request": {}}
        return self.event("issue_comment", "WebhookIssueCommentCreated", issue=issue, comment=comment)

    def oidc_token(self, audience, signer="oidc", **claims):
        standard = {"iss": f"{self.url}/_services/token", "aud": audience, "exp": int(time.time()) + 300}
        claims = standard | {"repository_id": REPOSITORY_ID, "run_id": "1"} | claims
        return jwt.encode({"alg": "RS256", "kid": "oidc"}, claims, key(signer))

    @route("GET", "/_services/token/.well-known/openid-configuration")
    def _discovery(self, call):
        return {"jwks_uri": f"{self.url}/_services/token/keys"}

    @route("GET", "/_services/token/keys")
    def _keys(self, call):
        return {"keys": [key("oidc").as_dict(private=False)]}

    @route("GET", "/_services/token/request")
    def _job_identity(self, call):
        assert (call.token, call.param("api-version")) == ("request-token", "2")
        return {"value": self.oidc_token(call.param("audience"), **self.claims)}

    @route("GET", "~/installation")
    def _installation(self, call):
        return complete("Installation", id=5, app_slug="paceline-app", permissions=self.permissions, events=["push"])

    @route("POST", "/app/installations/5/access_tokens")
    def _access_token(self, call):
        validate("AppInstallationsInstallationIdAccessTokensPostBody", call.body)
        self.tokens.add(token := f"ghs_{uuid.uuid4().hex}")
        return complete("InstallationToken", token=token)

    @route("GET", "/user")
    def _user(self, call):
        if self.caller != "token":
            raise RefusalError(403, "Resource not accessible by integration")
        return complete("PublicUser", login=self.login)

    @route("POST", "(?:/api)?/graphql")
    def _viewer(self, call):
        assert call.body == {"query": "{ viewer { login } }"}
        return {"data": {"viewer": {"login": self.login}}}

    @route("GET", "~")
    def _repository(self, call):
        return complete("FullRepository", full_name=self.repository, permissions={"push": True})

    @route("GET", "~/collaborators/(.+)/permission")
    def _permission(self, call, login):
        return complete("RepositoryCollaboratorPermission", permission="write" if login in self.writers else "read")

    def _pull_document(self, schema, number):
        pull = self.found(self.pulls, number)
        head, closed = {"sha": pull["head"], "ref": pull["branch"]}, pull["closed"]
        state = {"state": "closed" if closed else "open", "closed_at": closed, "merged_at": closed}
        head["repo"], base = {"id": 1 if pull["owner"] == "acme" else 2}, {"repo": {"id": 1}, "ref": pull["target"]}
        return complete(schema, number=number, title=f"Change {number}", head=head, base=base, **state)

    @route("GET", r"~/pulls/(\d+)")
    def _pull(self, call, number):
        return self._pull_document("PullRequest", int(number))

    @route("GET", "~/pulls")
    def _pulls(self, call):
        numbers = [n for n, pull in self.pulls.items() if call.param("head") == f"{pull['owner']}:{pull['branch']}"]
        return [self._pull_document("PullRequestSimple", number) for number in self.page(call, numbers)]

    @route("GET", r"~/issues/(\d+)/comments")
    def _comments(self, call, number):
        page = self.page(call, [each for each in self.comments if each["number"] == int(number)])
        return [_comment(each["id"], each["author"], each["body"]) for each in page]

    def _body(self, schema, call):
        if len(validate(schema, call.body)["body"]) > 65_536:
            raise RefusalError(422, "Body is too long (maximum is 65536 characters)")
        return call.body["body"]

    @route("POST", r"~/issues/(\d+)/comments")
    def _create(self, call, number):
        body = self._body("ReposOwnerRepoIssuesIssueNumberCommentsPostBody", call)
        return _comment(self.add_comment(int(number), self.login, body)["id"], self.login, body)

    @route("PATCH", r"~/issues/comments/(\d+)")
    def _edit(self, call, comment_id):
        comment = self.comment_with_id(comment_id)
        comment["body"] = self._body("ReposOwnerRepoIssuesCommentsCommentIdPatchBody", call).strip()
        return _comment(comment["id"], comment["author"], comment["body"])

    @route("DELETE", r"~/issues/comments/(\d+)")
    def _delete(self, call, comment_id):
        self.comments.remove(self.comment_with_id(comment_id))

    @route("POST", r"~/statuses/(\w+)")
    def _status(self, call, sha):
        assert len(validate("ReposOwnerRepoStatusesShaPostBody", call.body)["description"]) <= 140
        self.reports.append((sha, call.body["state"]))
        return complete("Status", **call.body)

    @route("POST", "~/check-runs")
    def _check_run(self, call):
        assert self.caller == "app"
        state = call.body.get("conclusion", "pending")
        validate(f"ReposOwnerRepoCheckRunsPostBodyOneof{int(state == 'pending')}", call.body)
        annotations = call.body["output"].get("annotations", [])
        for each in annotations:  # The schema has these limits only in its descriptions.
            assert len(each["title"]) <= 255
            assert len(each["message"].encode()) <= 64_000
            if each["path"].endswith("refused"):
                raise RefusalError(422, "Validation Failed")
        self.annotations = annotations
        self.reports.append((call.body["head_sha"], state))
        return complete("CheckRun", head_sha=call.body["head_sha"])

    def _commit_document(self, commit):
        return _commit(**commit | {"parents": tuple(commit["parents"])})

    @route("GET", r"~/compare/(\w+)\.\.\.(\w+)")
    def _compare(self, call, one, other):
        return complete("CommitComparison", merge_base_commit={"sha": self.merge_base(one, other)["sha"]})

    @route("GET", "~/commits")
    def _commits(self, call):
        return list(map(self._commit_document, self.page(call, self.ancestry(call.param("sha")))))

    @route("GET", r"~/commits/(\w+)")
    def _one_commit(self, call, sha):
        if sha not in self.commits:
            raise RefusalError(422, f"No commit found for SHA: {sha}")
        return self._commit_document(self.commits[sha])

    @route("GET", r"~/commits/(\w+)/pulls")
    def _landed(self, call, sha):
        return [self._pull_document("PullRequestSimple", self.landed[sha])] if sha in self.landed else []

    @route("GET", r"~/commits/(\w+)/status")
    def _combined_status(self, call, sha):
        ours = [{"context": "paceline/any", "state": "failure"} for each, _ in self.reports[-1:] if each == sha]
        return complete("CombinedCommitStatus", statuses=ours)

    @route("GET", "~/actions/runs")
    def _runs(self, call):
        runs = []
        if states := set(self.jobs.get(sha := call.param("head_sha"), {}).values()):
            conclusion = _CONCLUSIONS[next(state for state in ("pending", "failed", "passed") if state in states)]
            runs = [{"id": list(self.jobs).index(sha), "name": "CI", "conclusion": conclusion}]
        return complete("ReposOwnerRepoActionsRunsGetResponse200", workflow_runs=runs)

    @route("GET", r"~/actions/runs/(\d+)/jobs")
    def _jobs(self, call, run_id):
        states = list(self.jobs.values())[int(run_id)].items()
        jobs = [{"name": name, "conclusion": _CONCLUSIONS[state], "html_url": self.url} for name, state in states]
        return complete("ReposOwnerRepoActionsRunsRunIdJobsGetResponse200", jobs=self.page(call, jobs))
