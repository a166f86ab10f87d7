"""Records a release, for every later one to be held to: `python -m tests.promises.release`.

It saves the contract, and what a user would have stored: a database, a result file, a spooled run and an export.
"""

import contextlib
import gzip
import json
import os
import shutil
import sqlite3
import tempfile
import tomllib
from hashlib import sha256
from pathlib import Path
from unittest import mock

from sqlalchemy import update

from paceline.wire import ResultFile, Run
from paceline_app.store import schema, tokens
from paceline_worker.service.spool import Spool
from paceline_worker.settings import Endpoint
from tests.promises import contract, interfaces
from tests.promises.references import api_description
from tests.promises.sample_project import fill, full_run, installed_in, stored_in
from tests.support.service import RemoteProject, Server

RELEASES = Path(__file__).with_name("releases")
DIGESTS = Path(__file__).with_name("releases.sha256")  # Lines are only ever added.
PROJECT, TOKEN = "released", "token-of-the-recorded-database"
SPOOLED_FOR = Endpoint("http://127.0.0.1:8000", PROJECT)


def current_contract():
    return contract.of_api(api_description()) | contract.of_commands() | contract.of_python()


def write_terms(path, terms):
    lines = ",\n".join(f"{json.dumps(place)}: {json.dumps(term)}" for place, term in terms.items())
    path.write_text(f"{{\n{lines}\n}}\n")


def digests_of(folder):
    """The lines of DIGESTS for the files of a release, as `sha256sum` writes them."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return [f"{sha256(path.read_bytes()).hexdigest()}  {path.relative_to(DIGESTS.parent).as_posix()}" for path in files]


def record(folder, scratch):
    write_terms(folder / "contract.json", current_contract())
    with Server(f"sqlite:///{scratch}/paceline.db") as server:
        project = RemoteProject(server, server.project(PROJECT, policy={"floor": 0.03}).id, PROJECT, "").holding(
            "admin"
        )
        fill(project)
        (folder / "installed.json").write_text(json.dumps(installed_in(project)) + "\n")
        (folder / "stored.json").write_text(json.dumps(stored_in(project)) + "\n")
        (folder / "export.paceline.gz").write_bytes(project.request("GET", "/export").content)
        with server.database.write() as connection:
            own = schema.tokens.c.digest == tokens.digest_of(project.token)
            connection.execute(update(schema.tokens).where(own).values(digest=tokens.digest_of(TOKEN)))
    with contextlib.closing(sqlite3.connect(scratch / "paceline.db")) as connection:
        connection.execute("VACUUM INTO ?", [str(scratch / "copy.db")])
    with Server(f"sqlite:///{scratch}/metrics.db") as server:
        write_terms(folder / "interfaces.json", interfaces.current() | interfaces.of_metrics(server))
    (folder / "database.sqlite.gz").write_bytes(gzip.compress((scratch / "copy.db").read_bytes(), mtime=0))
    (folder / "results.json").write_text(ResultFile.model_validate(full_run()).to_json(indent=2) + "\n")
    with mock.patch.dict(os.environ, PACELINE_SPOOL=str(folder / "spool")):
        Spool(SPOOLED_FOR).add(Run.model_validate(full_run()))


if __name__ == "__main__":
    # Not the installed version, which stays the old one until the next `make setup`.
    release = RELEASES / tomllib.loads((interfaces.ROOT / "pyproject.toml").read_text())["project"]["version"]
    if release.exists():
        raise SystemExit(f"{release.name} is recorded already: raise the version in pyproject.toml")
    with tempfile.TemporaryDirectory() as temporary:
        (draft := Path(temporary, "record")).mkdir()  # A failure leaves no half of a record.
        record(draft, Path(temporary))
        shutil.move(draft, release)
    with DIGESTS.open("a") as digests:
        digests.writelines(f"{line}\n" for line in digests_of(release))
