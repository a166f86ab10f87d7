"""The service behind a real PgBouncer in transaction mode, where no connection keeps its session."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.forked import ForkedServer
from tests.support.load import numbered_run, stored_numbers
from tests.support.postgres import free_port
from tests.support.programs import NOT_ROOT, program
from tests.support.runs import pull_run, trunk_run
from tests.support.scripted_worker import ScriptedWorker


@pytest.fixture
def pooled(postgres, tmp_path):
    port, name = free_port(), postgres.new_database().rpartition("/")[2]
    (tmp_path / "pgbouncer.ini").write_text(
        f"[databases]\n{name} = host=127.0.0.1 port={postgres.port} user=paceline\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = any\npool_mode = transaction\ndefault_pool_size = 5\n"
    )
    command = [program("pgbouncer"), *(["--user", NOT_ROOT] if NOT_ROOT else []), tmp_path / "pgbouncer.ini"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as pooler:
        try:
            assert any("process up" in line for line in pooler.stderr)
            with ForkedServer(f"postgresql://paceline@127.0.0.1:{port}/{name}") as server:
                yield server
        finally:
            pooler.kill()


def test_concurrent_uploads_and_jobs_all_succeed(pooled):
    def upload():
        project = pooled.project()
        project.upload(*map(numbered_run, range(12)))
        return stored_numbers(project)

    def work():
        project = pooled.project()
        worker = ScriptedWorker(project)
        worker.ask()
        project.upload(trunk_run(1, {"add": 1.0}), *(pull_run(number, 1, {"add": 2.0}) for number in range(1, 5)))
        statuses = [project.get(f"/pulls/{number}")["status"] for number in range(1, 5)]
        done = worker.work_until_idle(lambda *_: 1.0)
        return statuses, len(done), [project.get(f"/pulls/{number}")["status"] for number in range(1, 5)]

    with ThreadPoolExecutor(6) as pool:
        uploads, jobs = [pool.submit(upload) for _ in range(4)], [pool.submit(work) for _ in range(2)]
    assert [one.result() for one in uploads] == [set(range(12))] * 4
    assert [one.result() for one in jobs] == [(["pending"] * 4, 4, ["clean"] * 4)] * 2
    assert "prepared statement" not in pooled.log
