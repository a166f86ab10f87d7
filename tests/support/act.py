"""Running workflows with act, on this host. The actions of GitHub's own that it cannot download have stand-ins."""

import os
import shutil
import subprocess
from pathlib import Path

import yaml

from tests.support.programs import PATH, program

ROOT = Path(__file__).parents[2]
_SHIPPED = ("action.yml", "action.sh", "pyproject.toml", "README.md", "core", "report", "worker", "app", "migrations")
_STAND_INS = {
    "actions/setup-python@v6": (["python-version"], "true"),
    "actions/upload-artifact@v6": (
        ["name", "path", "retention-days"],
        'mkdir -p "$ARTIFACTS" && cp "${{ inputs.path }}" "$ARTIFACTS"',
    ),
    "actions/download-artifact@v7": (["path"], 'mkdir -p "$ARTIFACTS" && cp -r "$ARTIFACTS" "${{ inputs.path }}"'),
}
_OFFLINE = [
    *("--action-offline-mode", "--no-cache-server", "--container-daemon-socket=-"),
    *("--artifact-server-addr=127.0.0.1", "--cache-server-addr=127.0.0.1", "--platform=ubuntu-latest=-self-hosted"),
]


def shipped_copy(folder):
    folder.mkdir()
    for name in _SHIPPED:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, folder)
    return folder


class Act:
    def __init__(self, folder, path=PATH):
        self.folder, self.path = folder, path
        self._repositories = {"your-org/paceline@v0.2": shipped_copy(folder / "paceline")}
        for name, (inputs, script) in _STAND_INS.items():
            (own := folder / "stand-ins" / name).mkdir(parents=True)
            runs = {"using": "composite", "steps": [{"shell": "bash", "run": script}]}
            (own / "action.yml").write_text(
                yaml.safe_dump(
                    {
                        "name": name,
                        "description": "A stand-in",
                        "inputs": {one: {"description": one} for one in inputs},
                        "runs": runs,
                    }
                )
            )
            self._repositories[name] = own

    def run(self, checkout, workflow, job, *flags, **variables):
        """`job` has the variables of a forge's job. act is told the forge and the event, and derives the rest."""
        told = {name: job[name] for name in ("GITHUB_API_URL", "GITHUB_SERVER_URL", "GITHUB_REPOSITORY", "GITHUB_REF")}
        told |= {"ARTIFACTS": self.folder / "artifacts", **variables}
        command = [
            program("act"),
            job["GITHUB_EVENT_NAME"],
            "--workflows",
            workflow,
            "--eventpath",
            job["GITHUB_EVENT_PATH"],
        ]
        command += [
            *_OFFLINE,
            "--action-cache-path",
            self.folder / "act",
            f"--secret=GITHUB_TOKEN={job['GITHUB_TOKEN']}",
        ]
        command += [f"--local-repository={name}={own}" for name, own in self._repositories.items()]
        command += [word for name, value in told.items() for word in ("--env", f"{name}={value}")]
        own = {
            "PATH": self.path,
            "ACT_DISABLE_VERSION_CHECK": "1",
            "XDG_CONFIG_HOME": self.folder,
            "XDG_CACHE_HOME": self.folder,
        }
        return subprocess.run(
            [*command, *flags],
            cwd=checkout,
            env=os.environ | own,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
