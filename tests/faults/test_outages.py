import contextlib
import json
import random
import resource
import subprocess
import time

import pytest
from sqlalchemy import text

from tests.support.forked import ForkedServer
from tests.support.load import Uploads, numbered_run, paceline, repeating, sizes, stored_numbers
from tests.support.postgres import Postgres, find_binaries
from tests.support.waiting import eventually


@sizes("kills", 1, 50)
def test_after_sigkill_under_load_every_acknowledged_run_is_whole_and_none_is_half(new_database_url, kills):
    chance = random.Random(0)
    with ForkedServer(new_database_url()) as server:
        project = server.project()
        uploads = Uploads(project)
        with repeating(uploads.send_one, threads=4):
            for _ in range(kills):
                uploads.await_more(5)
                time.sleep(chance.uniform(0, 0.05))
                server.process.kill()
                server.process.wait()
                server.start()
            uploads.await_more(5)
        assert uploads.unanswered
        assert not uploads.refusals
        assert set(uploads.acknowledged) <= stored_numbers(project)
        project.upload(*map(numbered_run, uploads.unanswered))
        assert stored_numbers(project) == {*uploads.acknowledged, *uploads.unanswered}


@pytest.fixture(scope="module")
def on_own_postgres():
    if not (binaries := find_binaries()):
        pytest.skip("Postgres is not installed")
    with Postgres(binaries, durable=True) as postgres, ForkedServer(postgres.new_database()) as server:
        yield postgres, server


def assert_unavailable(response):
    assert (response.status_code, response.headers.get("Retry-After")) == (503, "2")
    assert "unavailable or full" in response.json()["detail"]


@sizes("restarts", 1, 10)
def test_while_postgres_is_away_the_answer_is_503_and_then_all_goes_on(on_own_postgres, restarts):
    postgres, server = on_own_postgres
    project = server.project()
    uploads = Uploads(project)
    with repeating(uploads.send_one, threads=4):
        for _ in range(restarts):
            uploads.await_more(5)
            postgres.stop()
            assert_unavailable(server.http.get("/readyz"))
            assert_unavailable(project.request("POST", "/runs", json=numbered_run(10**5)))
            assert "paceline_database_up 0.0" in server.http.get("/metrics").text
            postgres.start()
        uploads.await_more(5)
    assert {response.status_code for response in uploads.refusals} <= {503}
    assert not uploads.unanswered
    assert set(uploads.acknowledged) <= stored_numbers(project)


@contextlib.contextmanager
def sqlite_without_room(server):
    """Every write to a file fails, as on a full disk."""
    before = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (0, before[1]))
    yield
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, before)


@contextlib.contextmanager
def postgres_without_room(postgres, server):
    """Its write-ahead log has room to start, and for a run or two."""
    with server.database.write() as connection:
        connection.execute(text("CHECKPOINT"))
        written = connection.scalar(text("SELECT file_offset FROM pg_walfile_name_offset(pg_current_wal_lsn())"))
    postgres.stop()
    postgres.start(largest_file=(written // 8192 + 2) * 8192)
    yield
    with contextlib.suppress(subprocess.CalledProcessError):  # It may have given up by itself.
        postgres.stop()
    postgres.start()


@pytest.fixture(params=["sqlite", "postgres"])
def disk(request, tmp_path):
    """A service, and a context in which its database's disk is full."""
    if request.param == "sqlite":
        with ForkedServer(f"sqlite:///{tmp_path}/paceline.db") as server:
            yield server, sqlite_without_room(server)
    else:
        postgres, server = request.getfixturevalue("on_own_postgres")
        yield server, postgres_without_room(postgres, server)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="cannot limit another process here")
@sizes("with_client", False, True)  # The client retries for ten seconds before it spools.
def test_a_full_disk_gives_503_and_everything_arrives_afterwards(disk, tmp_path, with_client):
    server, full = disk
    project = server.project()
    uploads = Uploads(project)
    uploads.send_one()
    (file := tmp_path / "run.json").write_text(json.dumps(numbered_run(1000)))
    with full:
        while not uploads.refusals and len(uploads.acknowledged) < 20:
            uploads.send_one()
        assert_unavailable(uploads.refusals[0])
        if with_client:
            spooled = paceline("upload", file, env=project.env)
            assert spooled.returncode == 2
            assert "503" in spooled.stderr
            assert "1 run waiting in the spool" in spooled.stderr
    eventually(lambda: server.http.get("/readyz").is_success)
    assert stored_numbers(project) == set(uploads.acknowledged)
    if with_client:
        assert paceline("upload", env=project.env).returncode == 0
    else:
        project.upload(numbered_run(1000))
    assert stored_numbers(project) == {*uploads.acknowledged, 1000}
