"""GitHub and GitHub Enterprise."""

from collections.abc import Callable, Iterator
from urllib.parse import quote, urlsplit

from paceline.forges.forge import Comment, ForgeCommit, ForgePull, OpenJob
from paceline.forges.github_style import JOB_STATES, GitHubStyle, read_comment, read_commit, read_pull
from paceline.forges.http import Api, ForgeError, unless_absent

_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_ACTIONS_LOGIN = "github-actions[bot]"


def github_api_url(web_url: str) -> str:
    """The address of the REST API of the GitHub whose pages are at `web_url`, such as `https://github.com`."""
    host = urlsplit(web_url).netloc
    if host == "github.com" or host.endswith(".ghe.com"):
        return f"https://api.{host}"
    return f"{web_url.rstrip('/')}/api/v3"


def github_api(url: str, token: Callable[[], str], timeout: float) -> Api:
    return Api("GitHub", url, token, _HEADERS, timeout)


class GitHub(GitHubStyle):
    """Through an access token, or a job's own."""

    def login(self) -> str:
        try:
            return str(self.api.get("/user")["login"])
        except ForgeError as error:
            if error.status != 403:
                raise
        # The token of a job, or of any other App, is no user. Only GraphQL tells whose it is.
        address = self.api.url.removesuffix("/v3") + "/graphql"
        with unless_absent():
            viewer = (self.api.send("POST", address, {"query": "{ viewer { login } }"}).get("data") or {}).get("viewer")
            if viewer:
                return f"{viewer['login'].removesuffix('[bot]')}[bot]"
        return _ACTIONS_LOGIN

    def pulls_from(self, owner: str, branch: str) -> list[ForgePull]:
        """The open pull requests of a branch, which may be a fork's."""
        return [
            read_pull(pull) for pull in self.api.pages(f"{self.root}/pulls", head=f"{owner}:{branch}", state="open")
        ]

    def comments(self, number: int) -> Iterator[Comment]:
        return map(read_comment, self.api.pages(f"{self.root}/issues/{number}/comments"))

    def may_write(self, login: str, user_id: int) -> bool:
        path = f"{self.root}/collaborators/{quote(login, safe='')}/permission"
        with unless_absent():
            return self.api.get(path)["permission"] in ("admin", "write")  # `maintain` is reported as `write`.
        return False

    def merge_base(self, one: str, other: str) -> str:
        return str(self.api.get(f"{self.root}/compare/{one}...{other}", per_page=1)["merge_base_commit"]["sha"])

    def commit(self, sha: str) -> ForgeCommit:
        return read_commit(self.api.get(f"{self.root}/commits/{sha}"))

    def commits(self, revision: str) -> Iterator[ForgeCommit]:
        return map(read_commit, self.api.pages(f"{self.root}/commits", sha=revision))

    def landed_from(self, sha: str) -> int | None:
        pulls = self.api.get(f"{self.root}/commits/{sha}/pulls")
        return next((int(pull["number"]) for pull in pulls if pull["merged_at"]), None)

    def open_jobs(self, sha: str) -> list[OpenJob]:
        runs = sorted(self.api.pages(f"{self.root}/actions/runs", "workflow_runs", head_sha=sha), key=lambda r: r["id"])
        found = []
        for run in {run["workflow_id"]: run for run in runs}.values():  # The newest of each workflow.
            if run["conclusion"] in JOB_STATES:
                workflow = run.get("name") or run["path"]
                jobs = list(self.api.pages(f"{self.root}/actions/runs/{run['id']}/jobs", "jobs", filter="latest"))
                found += [(f"{workflow} / {job['name']}", job["conclusion"], job["html_url"]) for job in jobs]
                found += [] if jobs else [(workflow, run["conclusion"], run["html_url"])]
        own = [OpenJob(name, JOB_STATES[state], url) for name, state, url in found if state in JOB_STATES]
        return [*own, *self.open_statuses(sha, "state")]
