"""A real Gitea of the tests' own, on loopback."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import httpx2

from tests.support.git import ScratchRepository
from tests.support.postgres import free_port
from tests.support.programs import NOT_ROOT, program
from tests.support.waiting import eventually

PASSWORD = "a-password-for-tests"
_SETTINGS = """
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[oauth2]
JWT_SIGNING_ALGORITHM = ES256
[webhook]
ALLOWED_HOST_LIST = loopback
[actions]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = warn
"""


class Gitea(contextlib.AbstractContextManager):
    """With an owner, a bot that may write, and an outsider. Only the first is an administrator."""

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="paceline-gitea-"))
        # The user that it runs as may not be let into the folder that holds the environment.
        self._program = shutil.copy(program("gitea"), self._folder) if NOT_ROOT else program("gitea")
        self.url = f"http://127.0.0.1:{(port := free_port())}"
        (self._folder / "app.ini").write_text(_SETTINGS.format(port=port))
        for path in (self._folder, self._folder / "app.ini") if NOT_ROOT else ():
            shutil.chown(path, NOT_ROOT)
        self._process = self._start("web")
        self._http = httpx2.Client(base_url=f"{self.url}/api/v1", trust_env=False, timeout=60)
        try:
            eventually(self._is_up)
            account = ["--username=owner", f"--password={PASSWORD}", "--email=owner@example.org"]
            assert not self._start(
                "admin", "user", "create", *account, "--admin", "--must-change-password=false"
            ).wait()
            self.tokens = {"owner": self._token("owner", ["all"])}
            for name in ("bot", "outsider"):
                account = {"username": name, "password": PASSWORD, "email": f"{name}@example.org"}
                self.call("POST", "/admin/users", **account, must_change_password=False)
                self.tokens[name] = self._token(name, ["write:issue", "write:repository", "read:user"])
        except BaseException:
            print((self._folder / "output").read_text())
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._http.close()
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder, ignore_errors=True)

    def call(self, method, path, by="owner", **body):
        response = self.request(method, path, by, **body)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def request(self, method, path, by="owner", **body):
        return self._http.request(
            method, path, json=body or None, headers={"Authorization": f"token {self.tokens[by]}"}
        )

    def repository(self, folder, private=False):
        return GiteaRepository(self, folder, private)

    def sign_in(self, page, path):
        """As the owner, in a browser."""
        page.goto(f"{self.url}/user/login?redirect_to={path}")
        page.locator("#user_name").fill("owner")
        page.locator("#password").fill(PASSWORD)
        page.get_by_role("button", name="Sign In").first.click()
        page.wait_for_url(self.url + path)

    def _token(self, name, scopes):
        made = self._http.post(f"/users/{name}/tokens", json={"name": "tests", "scopes": scopes}, auth=(name, PASSWORD))
        return made.raise_for_status().json()["sha1"]

    def _start(self, *arguments):
        command = [self._program, "--work-path", self._folder, "--config", self._folder / "app.ini", *arguments]
        variables = {
            "HOME": str(self._folder),
            "USER": NOT_ROOT or os.environ.get("USER", "tests"),
            "PATH": os.environ["PATH"],
        }
        with (self._folder / "output").open("a") as output:
            return subprocess.Popen(
                command, user=NOT_ROOT, cwd=self._folder, env=variables, stdout=output, stderr=output
            )

    def _is_up(self):
        assert self._process.poll() is None
        with contextlib.suppress(httpx2.TransportError):
            return self._http.get("/version").is_success


class GiteaRepository(ScratchRepository):
    """A repository there, and its owner's clone."""

    def __init__(self, gitea, folder, private):
        super().__init__(ScratchRepository.create(folder).folder)
        self.gitea, self.name = gitea, f"owner/r{uuid.uuid4().hex[:8]}"
        self.url = f"{gitea.url}/{self.name}"
        gitea.call("POST", "/user/repos", name=self.name.partition("/")[2], private=private, default_branch="main")
        self.call("PUT", "/collaborators/bot", permission="write")
        self.git("remote", "add", "origin", self.url)

    def call(self, method, path, by="owner", **body):
        return self.gitea.call(method, f"/repos/{self.name}{path}", by, **body)

    def push(self, branch):
        address = self.url.replace("://", f"://owner:{self.gitea.tokens['owner']}@")
        self.git("push", "--force", address, f"HEAD:refs/heads/{branch}", no_proxy="127.0.0.1")
        head = self.git("rev-parse", "HEAD")
        eventually(lambda: head in self.gitea.request("GET", f"/repos/{self.name}/branches/{branch}").text)
        return head

    def open_pull(self, branch, title):
        self.push(branch)
        return self.call("POST", "/pulls", head=branch, base="main", title=title)["number"]

    def said(self, number):
        """The bot's comments."""
        return [one for one in self.call("GET", f"/issues/{number}/comments") if one["user"]["login"] == "bot"]

    def job(self, folder, number=None):
        """The variables of a job for a pull request or for trunk, as Gitea's Actions set them."""
        event = {"pull_request": self.call("GET", f"/pulls/{number}")} if number else {}
        (folder / "event.json").write_text(json.dumps(event))
        return {
            "GITHUB_ACTIONS": "true",
            "GITHUB_SERVER_URL": self.gitea.url,
            "GITHUB_API_URL": f"{self.gitea.url}/api/v1",
            "GITHUB_REPOSITORY": self.name,
            "GITHUB_TOKEN": self.gitea.tokens["bot"],
            "GITHUB_EVENT_NAME": "pull_request" if number else "push",
            "GITHUB_EVENT_PATH": str(folder / "event.json"),
            "GITHUB_REF": f"refs/pull/{number}/head" if number else "refs/heads/main",
            "GITHUB_SHA": event["pull_request"]["head"]["sha"]
            if number
            else self.call("GET", "/branches/main")["commit"]["id"],
        }
