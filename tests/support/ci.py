"""A repository with a pull request, and the CI job that a forge would start for it."""

import contextlib
import json

from click.testing import CliRunner

from paceline.cli import cli
from tests.support.forges.standin import TOKEN
from tests.support.git import ScratchRepository
from tests.support.measuring import CLOCK

DECLARED = '[suites.sizes]\ncommand = "sh bench/run.sh"\n'
TESTS = """
import pytest
import lib
from clock import now

@pytest.mark.benchmark(timer=now)
def test_parse(benchmark):
    benchmark.pedantic(lib.parse, rounds=3)

@pytest.mark.benchmark(timer=now)
def test_render(benchmark):
    benchmark.pedantic(lib.render, rounds=3)
"""


def library(parse=1):
    return {"lib.py": f"from clock import spend\n\ndef parse():\n    spend({parse})\n\ndef render():\n    spend(1)\n"}


PYTEST_PROJECT = {"clock.py": CLOCK, "benchmarks/test_lib.py": TESTS, **library()}


def costs(**sizes):
    """The library of a suite that starts in milliseconds: its benchmarks are exact sizes."""
    results = [{"name": name, "metric": "size", "unit": "B", "samples": [size]} for name, size in sizes.items()]
    return {"costs.json": json.dumps({"results": results})}


QUICK_PROJECT = {"paceline.toml": DECLARED, "bench/run.sh": "cat costs.json\n", **costs(a=100, b=100)}


def invoke(folder, *arguments, **variables):
    with contextlib.chdir(folder):
        done = CliRunner().invoke(cli, arguments, env={name: str(value) for name, value in variables.items()})
    if not isinstance(done.exception, SystemExit | None):
        done.exit_code, done.stderr_bytes = 2, done.stderr_bytes + repr(done.exception).encode()
    return done


def verdicts(done):
    assert done.exit_code < 2, done.stderr
    return {row["name"].rpartition("::")[2]: row["verdict"] for row in json.loads(done.stdout)["rows"]}


class Hosted:
    """Its commits are git's own, and the forge is a stand-in."""

    def __init__(self, folder, forge, files=QUICK_PROJECT):
        self.folder, self.forge, self._clones = folder, forge, 0
        self.origin = ScratchRepository.create(folder / "origin")
        self.base = self.origin.commit("Begin", files)

    def land(self, files=None):
        self.origin.git("switch", "main")
        self.base = self.origin.commit("Move on", files)
        return self.base

    def push(self, files=None, owner="acme"):
        """To pull request 1, which the forge then merges with trunk for CI."""
        origin = self.origin
        origin.git("switch", *([] if origin.git("branch", "--list", "topic") else ["--create"]), "topic")
        self.head, self.is_fork = origin.commit("Change", files), owner != "acme"
        origin.git("switch", "--detach", "main")
        self.merge = origin.merge("topic")
        origin.git("update-ref", "refs/pull/1/merge", self.merge)
        origin.git("switch", "main")
        self.forge.push(1, head=self.head, owner=owner, branch="topic")
        self.forge.add_commit(self.merge, [self.base, self.head])

    def clone(self, sha, name=None):
        """As `actions/checkout` leaves it."""
        self._clones += 1
        clone = self.origin.checkout_as_ci(self.folder / (name or f"clone-{self._clones}"), sha)
        clone.git("remote", "add", "origin", self.origin.folder.as_uri())
        clone.git("update-ref", f"refs/remotes/{'origin/main' if sha == self.base else 'pull/1/merge'}", sha)
        return clone.folder

    def pull_event(self):
        own = {"id": 1, "full_name": self.forge.repository}
        source = {"id": 2, "full_name": "stranger/fork"} if self.is_fork else own
        sides = {
            "head": {"sha": self.head, "ref": "topic", "repo": source},
            "base": {"sha": self.base, "ref": "main", "repo": own},
        }
        return {"number": 1, "pull_request": {"number": 1, "title": "Change", **sides}}

    def forward_event(self):
        source = {"head_branch": "topic", "head_repository": {"full_name": "stranger/fork"}, "pull_requests": []}
        return {"workflow_run": {"id": 7, "event": "pull_request", "head_sha": self.head, **source}}

    def variables(self, name="pull_request", event=None, ref="refs/pull/1/merge", sha=None):
        (self.folder / "event.json").write_text(json.dumps(self.pull_event() if event is None else event))
        (self.folder / "summary").write_text("")
        return {
            "GITHUB_ACTIONS": "true",
            "GITHUB_API_URL": self.forge.url,
            "GITHUB_SERVER_URL": self.forge.url,
            "GITHUB_REPOSITORY": self.forge.repository,
            "GITHUB_RUN_ID": "7",
            "GITHUB_TOKEN": TOKEN,
            "GITHUB_EVENT_NAME": name,
            "GITHUB_EVENT_PATH": str(self.folder / "event.json"),
            "GITHUB_STEP_SUMMARY": str(self.folder / "summary"),
            "GITHUB_REF": ref,
            "GITHUB_SHA": sha or self.merge,
        }

    def on_pull(self, *arguments, **variables):
        return invoke(self.clone(self.merge), "ci", "--json", *arguments, **self.variables() | variables)

    def on_trunk(self, *arguments, **variables):
        job = self.variables("push", {}, "refs/heads/main", self.base)
        return invoke(self.clone(self.base), "ci", "--json", *arguments, **job | variables)

    @property
    def comment(self):
        [body] = self.forge.said()
        return body

    @property
    def summary(self):
        return (self.folder / "summary").read_text()
